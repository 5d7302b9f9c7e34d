"""Static values agree with what Python itself computes."""

import pytest

from leakaudit.commands.repo.files import Checkout
from leakaudit.formats.python.frames import Frame
from leakaudit.formats.python.render import render

PROGRAMS = [
    'a = "x"\nresult = f"{a} y" + " %s" % a + " {0}{b}".format(a, b=2)',
    'parts = ["a"]\nparts.append("b")\nparts += ["c"]\nresult = " ".join(parts)',
    'parts = []\nfor key, value in {"a": "1", "b": "2"}.items():\n    parts += [key, value]\n'
    'result = ",".join(parts)',
    'table = {"a": "1"}\ntable.update(b="2")\ntable["c"] = "3"\nresult = table["b"] + table.get("d", "4")',
    'def name(on=False):\n    if on:\n        return "yes"\n    return "no"\nresult = name() + name(True)',
    'class A:\n    X = "base"\n    def text(self):\n        return self.X\nclass B(A):\n    X = "own"\n'
    "result = B().text()",
    'import textwrap\nresult = textwrap.dedent("""\n    a\n      b\n    """)',
]


def value_of_result(folder, source):
    (folder / "program.py").write_text(source + "\nresult\n")
    evaluator = Checkout(folder).python
    last = evaluator.project.module("program.py").statements[-1]
    return render(evaluator.value(last.node.value, Frame.at(last)))


@pytest.mark.parametrize("source", PROGRAMS)
def test_as_python_has_it(tmp_path, source):
    variables = {}
    exec(source, variables)
    assert value_of_result(tmp_path, source).text == variables["result"]


def test_each_word_keeps_its_line_and_the_unknown_its_name(tmp_path):
    rendered = value_of_result(tmp_path, 'result = (\n    "one\\ntwo "\n    f"{who} "\n    "three"\n)')
    assert rendered.text == "one\ntwo ${who} three"
    assert [rendered.place(rendered.text.index(word)).line for word in ("two", "$", "three")] == [2, 3, 4]


def test_syntax_of_later_pythons_is_read(tmp_path):
    source = 'type Name = str\ndef same[T](x: T): ...\na = f"{b["c"]}"\nresult = "read"'
    assert value_of_result(tmp_path, source).text == "read"
