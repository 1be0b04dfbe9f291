"""debm flow"""

from argparse import Namespace

from debm.cli.options import add_settings, print_json, settings_of
from debm.cli.parser import Parser
from debm.standalone.api import train_flow
from debm.standalone.config import FlowConfig


def describe(parser: Parser) -> None:
    add_settings(parser, FlowConfig)
    parser.add_argument("--trust", action="store_true", help="import a target run's energy from outside debm")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    settings = settings_of(arguments)
    as_json = settings.pop("json")
    report = train_flow(**settings).report or {}
    if as_json:
        print_json(report)
        return
    print(f"{'ess':17}{report['ess']:.4f}")
    for name in ("log_z", "free_energy", "internal_energy", "entropy"):
        if report.get(name) is not None:
            print(f"{name:17}{report[name]:.5f} +- {report[f'{name}_std_error']:.5f}")
