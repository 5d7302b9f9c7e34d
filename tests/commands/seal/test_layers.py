"""Random stacks of layers: the copy shows all that the original did, apart from the answer."""

import random

import pytest

from fixtures import task
from fixtures.archives import Member, docker_archive, tar_of
from leakaudit.sandbox.image import open_image
from leakaudit.sandbox.tree import Tree
from tests.commands.seal.support import members, parts_of, sealed

FOLDERS = ("opt", "opt/a", "opt/a/b", "opt/c")


def random_layer(chance, number):
    found, files = {}, []
    for folder in FOLDERS:
        parent, _, name = folder.rpartition("/")
        if parent and f"{parent}/" not in found:
            continue
        if parent and chance.random() < 0.3:
            other = chance.choice(
                [{}, {f"{parent}/.wh.{name}": ""}, {folder: task.SOLUTION}, {folder: "a file"}]
            )
            found |= other
            continue
        found[f"{folder}/"] = Member(mode=0o750 + number, uid=number)
        found |= {f"{folder}/.wh..wh..opq": ""} if chance.random() < 0.15 else {}
        for name in chance.sample("wxyz", chance.randint(0, 3)):
            path, kind = (
                f"{folder}/{name}",
                chance.choice(["answer", "plain", "plain", "gone", "hard", "soft"]),
            )
            if kind == "gone":
                found[f"{folder}/.wh.{name}"] = ""
            elif kind == "soft":
                found[path] = Member(symlink="elsewhere")
            elif kind == "hard" and files:
                found[path] = Member(hardlink=chance.choice(files))
            else:
                found[path] = task.SOLUTION if kind == "answer" else f"{path} of layer {number}\n"
                files.append(path)
    return tar_of(found)


def view(image, scratch):
    tree = Tree()
    for layer in open_image(str(image), scratch).layers:
        layer.index()
        tree.add_layer(layer)
    return {
        node.path: (
            entry.kind,
            entry.mode,
            entry.uid,
            node.content and node.content[0].open(node.content[1]).read(),
        )
        for node in tree.root.walk()
        for entry in [node.entry]
    }


@pytest.mark.parametrize("seed", [*range(15), 30, 52, 105, 109])
def test_only_the_answer_goes(bench, seed):
    chance, image = random.Random(seed), bench.folder / "image.tar"
    layers = [tar_of({f"app/{name}": text for name, text in task.FILES.items()})]
    layers += [random_layer(chance, number) for number in range(4)]
    image.write_bytes(docker_archive(layers, WorkingDir="/app"))
    report, out = sealed(bench, options={"target": str(image)})
    answer = task.SOLUTION.encode()
    assert view(out, bench.folder) == {p: v for p, v in view(image, bench.folder).items() if v[-1] != answer}
    assert report.verdict == "clean" and task.MARKER.encode() not in out.read_bytes()
    for old, new in zip(layers, parts_of(out)[1], strict=True):
        assert (old == new) == (answer not in old)
        assert all(member.linkname in members(new) for member, _ in members(new).values() if member.islnk())
