"""Benchmarks as the examinations that a command would make of them."""

import json
from importlib.resources import files

import jsonschema

from leakaudit.checks.catalog import load_registry
from leakaudit.core.config import make_options
from leakaudit.core.examination import CheckRun, Examination
from leakaudit.core.findings import as_default, caused_at, make_finding
from leakaudit.core.model import Gap, Location, Note, Target
from leakaudit.reports.policy.conclude import conclude

RULES = load_registry().rules
SCHEMA = json.loads(files("leakaudit.reports").joinpath("schema.json").read_text())
NO_GIT = "a recipe does not show its base image's git stores: run `leakaudit scan` on the built image"

# What a target could put in a file name, a branch name or a line of code.
MARKUP = [
    "<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">",
    "\"'></style></title></code><a href='//link.invalid'>a</a>",
    "[link](https://link.invalid) ![image](https://link.invalid/i.png) \\[x\\](1) \\\\[y](2)",
    "www.link.invalid https://link.invalid someone@link.invalid @someone #12 GH-12 :tada: $x$ deadbeef",
    "a | b \\| c ` d `` e\n| f |\n# heading\n``` **bold** _it_ ~~gone~~ &amp; <!--",
    "{0} {{1}} {% raw %} {{ 7 * 7 }}",
    "\x1b[2J\u202egnp.exe\u2066\x00\udcff\r\n::error::x\n ::stop-commands::x ##[error]x ##vso[task.x]",
    "::error::x " * 30,
    "1. one",
]


def found(rule, path=None, line=None, evidence="seen", **more):
    return make_finding(RULES[rule], path=path, line=line, evidence=evidence, **more)


def task(name, *, copies=False, clones=0, line=3, network="default", user=None):
    """By omission a task runs as root with an open network."""
    recipe, settings = f"tasks/{name}/Dockerfile", f"tasks/{name}/task.toml"
    leak = found(
        "answer-copies/solution",
        "/app/solution.sh",
        evidence="`COPY . /app` puts an exact copy of solution.sh at /app/solution.sh",
        title="The solution is copied into the image",
        reproduce="cat /app/solution.sh",
    )
    history = [
        found("git-history/future-commits", recipe, line + n, f"clone {n} is never cleaned")
        for n in range(clones)
    ]
    root = caused_at(as_default(found("privileges/root", evidence="no USER is set"), "harbor"), recipe)
    egress = caused_at(found("network/open", evidence="nothing closes the network"), settings)
    networks = {
        "default": CheckRun([as_default(egress, "harbor")]),
        "stated": CheckRun([egress]),
        "closed": CheckRun(cleared=[Location(settings, 5, text="allow_internet = false")]),
    }
    checks = {
        "git-history": CheckRun(history, skipped=None if clones else NO_GIT),
        "answer-copies": CheckRun([caused_at(leak, recipe, line)])
        if copies
        else CheckRun(cleared=[Location(recipe, line, text="copies neither solution nor tests")]),
        "privileges": CheckRun(cleared=[Location(recipe, 9, text=f"USER {user}")])
        if user
        else CheckRun([root]),
        "network": networks[network],
    }
    return Examination(task=name, checks=checks, budget=Location(settings, 8, text="900 s"))


def harness(**checks):
    return Examination(checks={name.replace("_", "-"): run for name, run in checks.items()})


def report_of(*examinations, kind="repo", **options):
    return conclude(Target(kind, "bench"), examinations, make_options(options))


def saved(report, folder):
    jsonschema.validate(report.to_dict(), SCHEMA)
    (path := folder / "baseline.json").write_text(json.dumps(report.to_dict()))
    return path


def failing(report):
    fails = [finding for finding in report.findings if finding.fails(report.fail_on)]
    return [(finding.rule, at.task, at.line) for finding in fails for at in finding.locations]


def with_markup(text):
    """A report with the text in every field that the target can fill."""
    finding = found("network/open", text, 1, text, title=text, reproduce=text, fix=text)
    other = found("network/open", text + "2", 2, text + "2", title=text)
    checks = {
        "network": CheckRun([finding, other, Gap(text, text), Note(text), Note(text + "2", text)]),
        "privileges": CheckRun([as_default(found("privileges/root", text), "harbor")]),
        "mounts": CheckRun(cleared=[Location(text, 1, text=text)]),
        "statement": CheckRun(skipped=text),
    }
    examination = Examination(task=text, checks=checks, budget=Location(text, 1, text=text))
    options = make_options(
        {"waivers": [{"rule": "privileges", "reason": text.encode(errors="replace").decode()}]}
    )
    return conclude(Target("repo", text), [examination], options)
