import json

import click

from rsclass.cli import options
from rsclass.cli.running import echo
from rsclass.cli.sections import Group


@click.group("qgis", cls=Group)
def command() -> None:
    """Put rsclass in the Processing Toolbox of QGIS.

    \b
    Example:
      rsclass qgis install
    """


@command.command()
@click.option(
    "--profile",
    metavar="NAME|FOLDER",
    help="The QGIS user profile.  [default: the one that QGIS starts with]",
)
def install(profile: str | None) -> None:
    """Install the plugin in QGIS, set to run this rsclass.

    \b
    Example:
      rsclass qgis install --profile fieldwork
    """
    from rsclass.api.qgis import install_plugin

    installations = install_plugin(profile)
    for installation in installations:
        echo(f"Installed in {installation.folder}")
    echo("Restart QGIS, and look for rsclass in the Processing Toolbox.")
    if not all(installation.enabled for installation in installations):
        echo("First tick rsclass under Plugins > Manage and Install Plugins > Installed.")


@command.command("zip")
@options.output_option("The .zip to write.")
@options.overwrite_option
def build_zip(output: str, overwrite: bool) -> None:
    """Pack the plugin for "Install from ZIP" on any computer.

    \b
    Example:
      rsclass qgis zip -o rsclass-qgis.zip
    """
    from rsclass.api.qgis import zip_plugin

    zip_plugin(output, overwrite=overwrite)


@command.command()
def describe() -> None:
    """Print the JSON from which the plugin builds its forms.

    \b
    Example:
      rsclass qgis describe
    """
    from rsclass.cli.forms import describe_forms

    echo(json.dumps(describe_forms(), indent=2))
