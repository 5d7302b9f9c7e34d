"""The image that is worked out from a recipe, against the one that the engine builds."""

import contextlib
import io
import os
import subprocess
import tarfile
import uuid

import pytest

from fixtures.archives import Member, tar_of
from fixtures.system import missing, system_layer
from leakaudit.formats.task.model import Recipe
from leakaudit.formats.task.root import Root
from leakaudit.sandbox.recipe.build import build
from tests.commands.repo.tasks.support import MARK, audited, of_rule, terminal_bench, write

CONTEXT = {
    name: f"the content of {name}\n"
    for name in (
        *("a.txt", "b.md", ".hidden", "with space.txt", "src/a.txt", "src/keep.md", "src/deep/c.txt"),
        *("src/deep/d.log", "docs/one/e.md", "docs/two/f.txt", "tmp1/g", "tmp22/h"),
    )
} | {"pack.tar": tar_of({"in/": Member(), "in/x": Member("x\n", 0o640, uid=7, gid=8), "y": "y\n"})}

IGNORES = [
    "*.txt\n# b.md\n",
    "**/*.txt\n!src/deep/c.txt\n",
    "src\n!src/keep.md\n/docs/*/e.md\ntmp?\n",
    "*\n!src/deep/*.log\n!./docs/\ndocs/two\n",
    "src/**\n  b.md  \n[.w]*\n",
]
RECIPES = {
    "copies": """COPY a.txt /w/file
COPY a.txt /w/folder/
COPY ["with space.txt", "b.md", "/w/two/"]
COPY src /w/merged
COPY docs/* /w/merged/
COPY *.md .hid* /w/wild/
COPY link /w/followed
COPY --chown=7:8 src/deep /w/owned
COPY --chown=9 b.md /w/folder
ADD pack.tar /w/unpacked
COPY pack.tar /w/
ENV WHERE=/w/by NAME="a.txt"
WORKDIR $WHERE
WORKDIR relative
COPY ${NAME} ../${OTHER:-default}
""",
    "stages": """COPY . /c
RUN mkdir /out && cp /c/*.txt /out/ && chmod 600 /out/a.txt
FROM BASE AS second
COPY --from=0 /out /w/out
FROM second
COPY --from=0 /c/src/deep/c.txt /w/
""",
    "commands": r"""COPY . /w
WORKDIR /w
RUN cp -r src one && cp -r src one && cp -r docs/. one/ && mv tmp1 tmp22 one && mv b.md renamed
RUN rm -rf docs/* && rm src 2>/dev/null; rm -f *.tar link; ln -s /w/src soft && rm soft/keep.md
RUN chmod -R go-rwx one/src && chmod u+x,g=u a.txt && chown -R 5:6 one/one
RUN echo one > made && echo "two $HOME" >> made && printf '%s-%s\n' a b c d | tee piped > /dev/null
RUN cat a.txt made | base64 > coded && base64 -d coded > decoded && gzip renamed && gunzip renamed.gz
RUN mkdir -p /w/x && tar czf /tmp/t.tgz -C src deep && tar xzf /tmp/t.tgz -C x
RUN find one -type f -name '*.log' -exec rm {} + && for f in e.md f.txt; do touch "x/$f"; done
RUN (cd x && rm e.md) && if [ -d x ]; then rm x/f.txt; else rm made; fi
""",
}


@pytest.fixture(scope="module")
def base(engine):
    if missing(()):
        pytest.skip("busybox-static is not installed")
    name = f"leakaudit-test-{uuid.uuid4().hex}"
    engine.client.api.import_image_from_data(
        system_layer(), repository=name, tag="1", changes=[f"LABEL {name}=1"]
    )
    yield f"{name}:1"
    # An earlier stage is left without a name, but with its base's label.
    for image in engine.client.api.images(quiet=True, filters={"label": name, "dangling": True}):
        engine.client.images.remove(image, force=True)
    engine.client.images.remove(f"{name}:1", force=True)


@contextlib.contextmanager
def built(engine, folder):
    """With the command line, since the SDK has a reading of .dockerignore of its own."""
    tag = f"leakaudit-test-{uuid.uuid4().hex}"
    command = ["docker", "build", "-q", "--force-rm", "--network", "none", "-t", tag, folder]
    subprocess.run(command, check=True, capture_output=True)
    try:
        yield tag
    finally:
        engine.client.images.remove(tag, force=True)


def real_files(engine, image):
    container = engine.client.containers.create(image, ["true"], network_mode="none")
    try:
        data = b"".join(container.get_archive("/w")[0])
    finally:
        container.remove(force=True)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {
            f"/{member.name}": member.linkname
            if member.issym()
            else (
                member.mode & 0o7777,
                member.uid,
                member.gid,
                member.isreg() and archive.extractfile(member).read(),
            )
            for member in archive
        }


def worked_out_files(folder):
    disk = build(Root(folder), Recipe("", "Dockerfile")).image.disk
    return {
        path: item.link
        or (item.mode, item.uid, item.gid, item.blob is not None and item.blob.read(disk.allowance))
        for path, item in disk.walk("/w")
    }


def compare(engine, base, folder, steps):
    write(folder, CONTEXT | {"Dockerfile": f"FROM BASE\n{steps}".replace("BASE", base)})
    os.symlink("src/a.txt", folder / "link")
    with built(engine, folder) as image:
        assert worked_out_files(folder) == real_files(engine, image)


@pytest.mark.parametrize("name", RECIPES)
def test_the_files_are_the_engines(engine, base, tmp_path, name):
    compare(engine, base, tmp_path, RECIPES[name])


@pytest.mark.parametrize("patterns", IGNORES)
def test_the_context_is_the_engines(engine, base, tmp_path, patterns):
    compare(engine, base, write(tmp_path, {".dockerignore": patterns}), "COPY . /w\n")


@pytest.mark.parametrize(
    "steps",
    [
        "COPY solution.sh /s/\nRUN cd /s && tar czf /opt/a.tgz . && rm -r /s\nUSER 1200\n",
        "COPY solution.sh s\nRUN gzip -c s | base64 > /opt/a && rm s\n",
        "COPY --chown=1200 solution.sh /opt/s\nRUN chmod 000 /opt/s\nUSER 1200\n",
    ],
)
def test_reproduce_works_in_the_built_image(engine, base, tmp_path, steps):
    terminal_bench(tmp_path, steps, base=f"FROM {base}\n")
    finding = of_rule(audited(tmp_path), "answer-copies/solution")[0]
    with built(engine, tmp_path) as image:
        assert MARK in engine.run(image, finding.reproduce, {})
