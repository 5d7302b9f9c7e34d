"""A new option's traits agree with its flag, and with each other."""

import click
import pytest

from leakaudit.cli.group import leakaudit
from leakaudit.core.options import Options, Trait, options_with, options_without


def parameters(command):
    return {each.name: each for each in leakaudit.get_command(click.Context(leakaudit), command).params}


def test_scan_has_a_flag_for_each_option_that_it_takes():
    flags = parameters("scan").keys() & Options.__struct_fields__
    assert flags == set(options_without(Trait.NOT_FOR_SCAN)) - {"waivers"}  # those need a config file


@pytest.mark.parametrize("command", ["scan", "repo", "suite", "trace"])
def test_an_option_whose_flag_takes_a_file_is_a_host_path(command):
    files = {name for name, each in parameters(command).items() if each.metavar in ("FILE", "DIR", "DIFF")}
    assert files & set(Options.__struct_fields__) <= set(options_with(Trait.HOST_PATH))


@pytest.mark.parametrize(
    ("trait", "implied"),
    [
        (Trait.PROTECTED, Trait.HOST_PATH),
        (Trait.PATH_NOT_IN_FINGERPRINT, Trait.HOST_PATH),
        (Trait.TRUSTED_LIST_ONLY, Trait.TASK_MAY_SET),
        (Trait.REPLACES_TASK_LIST, Trait.TASK_MAY_SET),
    ],
)
def test_a_trait_comes_with_the_one_that_it_refines(trait, implied):
    assert set(options_with(trait)) <= set(options_with(implied))
