"""What is done once for many tasks gives each of them what it would get alone."""

import base64
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures import CASES, task
from fixtures.archives import members_of, tar_of
from fixtures.suites import SmallTask
from leakaudit.answer.joint_search import JointSearch
from leakaudit.answer.load import load_answer
from leakaudit.answer.sweep import PriorResults, sweep
from leakaudit.cache.shared import SharedLayer, listed
from leakaudit.core.progress import Progress
from leakaudit.core.streams import Region
from leakaudit.core.tar import Entry
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.layers import Layer, TarLayer
from leakaudit.sandbox.mounts import Mount
from leakaudit.sandbox.tree import Tree


def test_a_joint_search_gives_each_answer_its_own_sightings(tmp_path):
    members, givens = {}, {}
    for number, case in enumerate(CASES.values()):
        if case.arrange.__module__.endswith("copy_cases"):
            try:
                bench = case.build(tmp_path / str(number), leaky=True)
            except pytest.skip.Exception:
                continue
            members |= members_of(bench.work, f"case{number}")
            parts = [bench.options.get(name, []) for name in ("solution", "tests", "secret")]
            parts = [[part] if isinstance(part, str) else part for part in parts]
            answer = load_answer(*parts)
            givens.setdefault(tuple(answer.fingerprints), answer)
    others = [SmallTask(number) for number in range(3)]
    for other in others:
        (tmp_path / other.id).write_text(other.patch)
    answers = [*givens.values(), *(load_answer([str(tmp_path / other.id)], [], []) for other in others)]
    noise = random.Random(0).randbytes(5 << 20)
    members["large"] = noise + f"\n{others[0].fixed}\n".encode() + noise[:100_000]
    members["large-namesake/totals.py"] = others[1].fixed.encode() + b"\n" * (5 << 20)
    members["encoded"] = b"data = " + base64.b64encode(others[2].fixed.encode()) + b";\n"
    members["secret"] = task.FLAG
    (tmp_path / "layer.tar").write_bytes(tar_of(members))

    def layer():
        return TarLayer("layer", Region((tmp_path / "layer.tar").open("rb", buffering=0)), None)

    def comparable(swept):
        return {n: [replace(s, pack=bool(s.pack)) for s in seen] for n, seen in swept.seen.items()}

    shared = SharedLayer(listed(layer(), tmp_path), tmp_path)
    assert shared.search(JointSearch(answers), None, 2)
    distinct = set()
    for number, answer in enumerate(answers):
        alone, known = layer(), PriorResults()
        sweep([alone], answer, tmp_path, Progress(), known)
        assert comparable(shared.swept_for(number)) == comparable(known.swept[alone])
        assert shared.swept_for(number).git_objects == known.swept[alone].git_objects
        distinct.add(repr(known.swept[alone].seen))
    assert len(distinct) > 5


class Listed(Layer):
    def __init__(self, label, rows):
        super().__init__(label)
        for name, kind, link, mode in rows:
            self.add(Entry(name, kind, mode, link=link))

    def open(self, number):
        raise AssertionError


paths = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map("/".join)
kinds = st.sampled_from(["file", "file", "dir", "symlink", "hardlink", "hardlink", "whiteout", "opaque"])
rows = st.lists(st.tuples(paths, kinds, paths, st.sampled_from([0o600, 0o755])), max_size=8)


def picture(tree):
    files = Files(tree, "/", relative=False)
    nodes = [*files.nodes, *tree.hidden]
    for node in nodes:
        if node.content:
            assert files.names_of(node.content) == [each for each in nodes if each.content == node.content]
    return [
        (n.path, n.entry.kind, n.entry.mode, n.hidden, n.content and (n.content[0].label, n.content[1]))
        for n in nodes
    ]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(rows, st.lists(st.tuples(rows, rows, paths), min_size=2, max_size=3))
def test_a_borrowed_tree_is_a_fresh_one_and_leaves_no_trace(lower, uppers):
    def finish(tree, upper, mounted, target):
        tree.add_layer(Listed("upper", upper))
        tree.add_mount(Mount("bind", "/source", f"/{target}"), Listed("mount", mounted))
        return picture(tree)

    def start():
        tree = Tree()
        tree.add_layer(Listed("lower", lower))
        return tree

    base = start()
    for upper in uppers:
        with base.borrowed() as tree:
            assert finish(tree, *upper) == finish(start(), *upper)
        assert picture(base) == picture(start())
