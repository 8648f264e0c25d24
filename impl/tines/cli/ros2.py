"""`tines ros2`."""

from importlib.util import find_spec
from pathlib import Path

import click

from tines.cli.options import home_option
from tines.client import Client, TinesError
from tines.common.text import printable
from tines.ros2 import mapping
from tines.service.home import Home


class _RosCommand(click.Command):
    """Leaves everything from `--ros-args` on to ROS, as launch files expect."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        start = args.index("--ros-args") if "--ros-args" in args else len(args)
        ctx.meta["ros_args"] = args[start:]
        return super().parse_args(ctx, args[:start])


@click.command(cls=_RosCommand, options_metavar="[OPTIONS] [--ros-args ...]")
@click.option(
    "--map",
    "file",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Which topics to bridge.  [default: ros2.toml in the home]",
)
@click.option("--check", is_flag=True, help="Print the routes and stop. This needs no ROS.")
@home_option
@click.pass_context
def ros2(ctx: click.Context, home: Home, file: Path | None, check: bool) -> None:
    """Bridge ROS 2 topics to facts and mail, until SIGTERM or Ctrl-C.

    Mail is on /tines/send, /tines/cancel, /tines/receipts, /tines/outcomes, /tines/inbox and /tines/done.
    /tines/delete deletes a topic. /tines/history answers /tines/ask_history, and /tines/sent answers
    /tines/ask_sent. Facts follow a file such as:

    \b
    [[to_fleet]]
    ros = "/battery"
    type = "sensor_msgs/msg/BatteryState"
    fact = "battery/{robot}"
    every = "10s"

    \b
    [[from_fleet]]
    fact = "battery/"
    ros = "/fleet/battery"
    type = "sensor_msgs/msg/BatteryState"
    """
    with Client(home.path) as client:
        routes = mapping.load(file or home.path / "ros2.toml", client.name)
        if check:
            for route in (*routes.to_fleet, *routes.from_fleet):
                click.echo(printable(str(route)))
            if not routes.to_fleet + routes.from_fleet:
                click.echo("no routes: only mail is bridged")
            return
        if find_spec("rclpy") is None:
            raise TinesError(
                "setup",
                "this Python has no rclpy: source ROS 2's setup.bash (Jazzy or later), and run a tines "
                "that pip installed into a venv made with --system-site-packages from ROS's own Python",
            )
        if find_spec("rclpy.event_handler") is None:
            raise TinesError(
                "setup",
                "this ROS 2 is too old for the bridge: use Jazzy or later, or call tines.client from a node",
            )
        from tines.ros2.bridge import serve

        serve(client, routes, home.path, ctx.meta["ros_args"])
