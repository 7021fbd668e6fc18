"""Many dates of one place, read as one image whose bands are periods."""
