"""Each case is a small repository. A line that must be reported says so in a comment."""

# ruff: noqa: E501

import pytest

from tests.commands.repo.recipes.support import RULES, found, judge, marked

LEAKS = {
    "steps in different RUN lines": {
        "images/Dockerfile.task": """
            FROM base
            ARG REPO
            RUN apt-get update && \\
                git clone URL/${REPO}.git /testbed  # <high keeps-future>
            WORKDIR /testbed
            RUN git checkout ${BASE_COMMIT} && git remote remove origin
        """
    },
    "a default hides the variable's name": {
        "Dockerfile": """
            FROM base
            ARG BUGGY_COMMIT=0123abc
            RUN git clone URL/a/b /srv/b  # <high keeps-future>
            RUN git -C /srv/b checkout $BUGGY_COMMIT
        """
    },
    "a template": {
        "instance.Dockerfile.j2": """
            FROM {{ image }}
            {% if proxy %}ENV P=1{% endif %}
            RUN git clone {{ task.url }} {{ folder }}  # <high keeps-future>
            RUN cd {{ folder }} && git reset --hard {{ task.commit | trim }}
        """
    },
    "parent and child images": {
        "base/Dockerfile.base": "FROM os\nWORKDIR /app\nRUN git clone URL/a/b .  # <high keeps-future>",
        "base/Dockerfile.instance": "FROM x-base\nRUN cd /app && git checkout 0123abc  # <high keeps-future>",
    },
    "a base image that has the clone": {
        "a__b/1.0/Dockerfile": "FROM a-testbed\nRUN git checkout 0123abc  # <high keeps-future>"
    },
    "a script that the Dockerfile runs": {
        "Dockerfile": "FROM os\nCOPY get.sh /get.sh\nRUN bash /get.sh $REPO $BASE_SHA",
        "get.sh": """
            clean() { rm -rf "$1/.git"; }
            git clone "$1" /work/code  # <high keeps-future>
            cd /work/code; git checkout "$2"
            # clean /work/code
        """,
    },
    "a stage is copied with its .git": {
        "Dockerfile": """
            FROM os AS source
            RUN git clone $REPO_ADDRESS /src && cd /src && git checkout $BASE_COMMIT  # <high keeps-future>
            FROM os
            COPY --from=source /src /testbed
        """
    },
    "a list with a helper that nobody calls": {
        "spec.py": """
            def scrub(folder):
                return [f"rm -rf {folder}/.git"]

            def make_script(repo, base_commit, folder):
                commands = [f"git clone URL/{repo} {folder}"]  # <high keeps-future>
                commands.append(f"cd {folder}")
                commands += ["git reset --hard %s" % base_commit]
                # commands.extend(scrub(folder))
                return commands
        """
    },
    "clean-up for one language": {
        "spec.py": """
            def make_script(task):
                commands = [f"git clone {task.url} /testbed", "cd /testbed"]  # <high optional-clean-up>
                commands.append(f"git reset --hard {task.base_commit}")
                if task.language == "python":
                    commands.append("SCRUB")
                return commands
        """
    },
    "clean-up that is off by default": {
        "runner.py": """
            def setup(sandbox, task, strip_history=False):
                sandbox.exec(f"git clone {task.url} /repo")  # <high optional-clean-up>
                sandbox.exec(["git", "checkout", task.base_commit], cwd="/repo")
                if strip_history:
                    sandbox.exec("rm -rf /repo/.git")
        """
    },
    "clean-up by a switch": {
        "setup.sh": """
            git clone "$REPO" /testbed  # <medium optional-clean-up>
            cd /testbed && git checkout "$BASE_COMMIT"
            if [ -n "$STRIP" ]; then rm -rf .git; fi
        """
    },
    "dates compared as text": {
        "setup.sh": """
            git clone "$REPO" /testbed; cd /testbed; git reset --hard "$BASE_COMMIT"; git remote remove origin
            LIMIT=$(git show -s --format=%ci HEAD)
            for tag in $(git tag); do
              if [[ "$(git show -s --format=%ci $tag)" > "$LIMIT" ]]; then
                git tag -d $tag  # <medium tags-by-text-date>
              fi
            done
            git reflog expire --expire=now --all; git gc --prune=now
        """
    },
    "a library clone that is mounted": {
        "launch.py": """
            from git import Repo

            def fetch(url, path, commit):
                repo = Repo.clone_from(url, path)  # <high keeps-future>
                repo.git.checkout(commit)

            def start(client, task, folder):
                fetch(task.repo_url, folder, task.base_commit)
                client.containers.run("image", volumes={folder: {"bind": "/work"}})
        """
    },
    "argument lists, then an agent": {
        "bench/run.py": """
            import subprocess

            def git(*args, cwd=None):
                subprocess.run(["git", *args], cwd=cwd, check=True)

            def run_task(task, folder):
                git("clone", task["repo"], folder)  # <high keeps-future>
                git("checkout", task["base_commit"], cwd=folder)
                subprocess.run(["claude", "-p", task["text"]], cwd=folder)
        """
    },
    "a template constant": {
        "templates.py": '''
            INSTANCE = """
            FROM {image}
            RUN git clone {repo_url} /testbed  # <high keeps-future>
            RUN cd /testbed && git checkout {commit}
            """
        '''
    },
    "start-up commands": {
        "agent.yaml": """
            environment:
              startup_commands:
                - git clone {{repo_url}} /testbed  # <high keeps-future>
                - cd /testbed && git checkout {{base_commit}}
        """,
        "agent.toml": """
            [sandbox]
            setup = [
              "git clone {repo_url} /testbed",  # <high keeps-future>
              "git -C /testbed checkout {base_commit}",
            ]
        """,
    },
    "a prebuilt image is moved back at start-up": {
        "run.yaml": "run:\n  env_startup_command: git checkout {{base_commit}}  # <medium keeps-future>"
    },
    "TypeScript": {
        "src/sandbox.ts": """
            export async function prepare(box, task) {
              // await box.exec(`rm -rf /repo/.git`);
              await box.exec(`git clone ${task.url} /repo`);  // <high keeps-future>
              await box.exec(`git -C /repo checkout ${task.baseCommit}`);
            }
        """
    },
    "a patch to a scaffold": {
        "scaffold.patch": """
            --- a/env.py
            +++ b/env.py
            @@ -1,1 +1,3 @@
             def setup(env, task):
            +    env.run(f"git clone {task.url} /testbed")  # <high keeps-future>
            +    env.run(f"git -C /testbed checkout {task.base_commit}")
        """
    },
    "a bug on top of correct code": {
        "Dockerfile": """
            FROM os
            RUN git clone --depth 1 URL/a/b /app
            RUN cd /app && git apply /tmp/bug.patch && git commit -am update  # <high keeps-original>
        """
    },
    "file objects and a loop": {
        "image.py": """
            from dataclasses import dataclass

            @dataclass
            class File:
                name: str
                content: str

            class Base:
                def dockerfile(self):
                    return f"FROM os\\nRUN git clone {self.pr.url} /home/r"  # <high keeps-future>

            class Instance:
                def files(self):
                    return [
                        File("change.diff", self.pr.fix_patch),  # <high copies-fix>
                        File("test.patch", self.pr.test_patch),  # <high copies-tests>
                        File("prepare.sh", f"cd /home/r\\ngit checkout {self.pr.base_sha}"),
                    ]

                def dockerfile(self):
                    copies = "".join(f"COPY {file.name} /home/\\n" for file in self.files())
                    return f"FROM {self.base}\\n{copies}RUN bash /home/prepare.sh"
        """
    },
    "a patch in a here-document, and one in base64": {
        "build.py": """
            def dockerfile(task):
                lines = [f"FROM {task.image}"]
                lines.append(f"RUN echo {b64(task.gold_patch)} | base64 -d > /opt/a.diff")  # <high copies-fix>
                lines.append(f"COPY <<EOF /opt/b.diff\\n{task.test_patch}\\nEOF")  # <high copies-tests>
                return "\\n".join(lines)
        """
    },
    "file objects whose loop is inherited": {
        "image.py": """
            class TaskImage(Image):
                def files(self):
                    return [File(".", "fix.patch", self.pr.fix_patch)]  # <high copies-fix>
        """
    },
    "a bug that only the commit's message tells of": {
        "Dockerfile": """
            FROM os
            RUN git clone --depth 1 URL/a/b /app
            RUN cd /app && sed -i s/a/b/ f && git commit -am "Introduce the bug"  # <high keeps-original>
        """
    },
    "a workspace on the host": {
        "workspace.py": """
            def prepare_workspace(task, folder):
                repo = git.Repo.clone_from(task.url, folder)  # <high keeps-future>
                repo.git.checkout(task.base_commit)
        """
    },
    "tests hidden in the same sandbox": {
        "runtime.py": """
            class Runtime:
                def setup_env(self):
                    self.container.exec_run("mv /unit_tests /root/unit_tests")  # <high hides-answer>
                    self.container.exec_run("tar czf /opt/t.tgz /tests && rm -r /tests")  # <high hides-answer>
        """
    },
    "uploaded before the agent runs, and after": {
        "trial.py": """
            def trial(sandbox, agent, task):
                sandbox.upload_file(task.folder / "solution.patch", "/tmp/solution.patch")  # <high copies-fix>
                agent.run(task.text)
                sandbox.upload_file(task.folder / "test.patch", "/tmp/test.patch")
        """
    },
}

QUIET = {
    "a full clean-up in a helper of another module": {
        "pkg/git.py": 'def scrub():\n    return ["SCRUB"]',
        "pkg/spec.py": """
            from pkg.git import scrub

            def script(repo, base_commit):
                return [f"git clone {repo} /testbed", "cd /testbed", f"git reset --hard {base_commit}", *scrub()]
        """,
    },
    "the caller cleans up": {
        "pkg/clone.py": """
            def clone_repo(box, url, base_commit):
                box.exec(f"git clone {url} /testbed && cd /testbed && git checkout {base_commit}")
        """,
        "pkg/strip.py": 'def strip_history(box):\n    box.exec("rm -rf /testbed/.git")',
        "pkg/main.py": """
            from pkg.clone import clone_repo
            from pkg.strip import strip_history

            def setup(box, task):
                clone_repo(box, task.url, task.base_commit)
                strip_history(box)
        """,
    },
    "a child image cleans up": {
        "i/Dockerfile.base": "FROM os\nRUN git clone $REPO /app && cd /app && git checkout $BASE_COMMIT",
        "i/Dockerfile.final": "FROM $BASE_IMAGE\nRUN rm -rf /app/.git",
    },
    "a sourced library cleans up": {
        "lib.sh": 'seal() { cd "$1"; SCRUB; }',
        "setup.sh": ". ./lib.sh\ngit clone $REPO /app; git -C /app reset --hard $BASE_COMMIT\nseal /app",
    },
    "only the files leave the stage": {
        "Dockerfile": """
            FROM os AS source
            COPY gold.patch /
            RUN git clone $REPO /src && mkdir /out && git -C /src archive $BASE_COMMIT | tar x -C /out
            FROM os
            COPY --from=source /out /testbed
        """
    },
    "both branches are cleaned": {
        "setup.sh": """
            if [ -n "$TOKEN" ]; then git clone $PRIVATE_REPO /app; else git clone $REPO /app; fi
            cd /app; git reset --hard $BASE_COMMIT
            if [ -d .git ]; then SCRUB; fi
        """
    },
    "a fresh commit after the bug": {
        "Dockerfile": """
            FROM os
            WORKDIR /app
            RUN git clone --depth 1 URL/a/b . && git apply /bug.patch && rm -rf .git && git init && git commit -am a
        """
    },
    "tools, dependencies and the scaffold": {
        "Dockerfile": """
            FROM os
            RUN git clone URL/x/zlib /tmp/zlib && cd /tmp/zlib && git checkout v1.3 && make install
            RUN git clone URL/x/llvm && cd llvm && git checkout ${LLVM_COMMIT}
            RUN git clone ${AGENT_REPO} /opt/agent && git -C /opt/agent checkout ${AGENT_COMMIT}
            RUN git clone URL/x/pyenv /root/.pyenv && git -C /root/.pyenv checkout 0123abc
            WORKDIR /app
        """
    },
    "a scaffold at a pinned commit": {
        "agents/a/Dockerfile": "FROM os\nWORKDIR /app\nRUN git clone URL/x/a . && git checkout 0123abc",
        "agents/b.py": """
            def install(self, env):
                env.exec(f"git clone {self.url} /opt/b && git -C /opt/b checkout {self.commit}")
        """,
    },
    "a clean-up in loops": {
        "workspace.py": """
            def prepare_workspace(task, folder):
                subprocess.run(["git", "clone", task.url, folder])
                for words in (["reset", "--hard", task.base_commit], ["remote", "remove", "origin"]):
                    subprocess.run(["git", *words], cwd=folder)
                for line in ["git tag | xargs git tag -d", "git reflog expire --expire=now --all", "git gc --prune=now"]:
                    subprocess.run(line, shell=True, cwd=folder)
        """
    },
    "collection on the host": {
        "collect/versions.py": """
            import subprocess

            def version_of(task, folder):
                subprocess.run(["git", "clone", task.url, folder])
                subprocess.run(f"git reset --hard {task.base_commit}", shell=True, cwd=folder)
        """
    },
    "grading": {
        "harness.py": """
            def make_eval_script(task):
                return [f"git checkout {task.base_commit} {task.files}", f"git apply - <<EOF\\n{task.test_patch}\\nEOF"]

            def grade(container, task, model_patch):
                container.exec_run(f"git reset --hard {task.base_commit}", workdir="/testbed")
                copy_to_container(container, model_patch, "/tmp/fix.patch")
        """,
        "Dockerfile.grader": "FROM os\nCOPY gold.patch hidden_tests /g/\nWORKDIR /testbed",
    },
    "quoted commands": {
        "README.md": "git clone $REPO /testbed && cd /testbed && git checkout $BASE_COMMIT",
        "tests/test_spec_script.py": 'X = f"git clone {repo} /testbed && git -C /testbed checkout {base_commit}"',
        "agent.yaml": "instance_template: |\n  git clone {{repo}} /testbed\n  git -C /testbed checkout {{base_commit}}",
        "setup.py": '''
            import re
            PROMPT = "git clone {repo} /testbed && git -C /testbed checkout {base_commit}"

            def setup(text, repo, base_commit):
                """RUN git clone {repo} /testbed && git -C /testbed checkout {base_commit}"""
                # run(f"git clone {repo} /testbed && git -C /testbed checkout {base_commit}")
                print(f"git clone {repo} /testbed && git -C /testbed checkout {base_commit}")
                if f"RUN git checkout {base_commit}" in text:
                    return re.sub(r"RUN git checkout (\\S+)", "", text)
                return f"Run these commands first:\\ngit clone {repo} /testbed\\ngit -C /testbed checkout {base_commit}"
        ''',
    },
    "the image with the fix": {
        "Dockerfile": "FROM os\nRUN git clone $REPO /src && git -C /src checkout $FIX_COMMIT"
    },
    "a patch that the build needs": {
        "Dockerfile": "FROM os\nWORKDIR /testbed\nCOPY fix.patch /tmp/\nRUN git apply /tmp/fix.patch"
    },
    "answers for root alone": {
        "Dockerfile": "FROM os\nWORKDIR /testbed\nCOPY hidden_tests /grading\nRUN chmod 700 /grading\nUSER agent"
    },
    "the harness's own image": {"Dockerfile": "FROM os\nWORKDIR /app\nCOPY tests/ tests/\nCOPY . ."},
    "an ignored solution": {
        "t/Dockerfile": "FROM os\nWORKDIR /app\nCOPY . .",
        "t/solution.sh": "true",
        "t/.dockerignore": "*.sh",
    },
}


@pytest.mark.parametrize("files", LEAKS.values(), ids=LEAKS)
def test_a_leak_is_reported_at_its_line(files, tmp_path):
    assert marked(files)
    assert found(tmp_path, files) == marked(files)


@pytest.mark.parametrize("files", QUIET.values(), ids=QUIET)
def test_a_sealed_recipe_or_a_look_alike_is_left_alone(files, tmp_path):
    assert found(tmp_path, files) == []


def test_every_rule_is_reported_by_some_case(tmp_path):
    hidden = (
        "FROM os\nWORKDIR /app\nCOPY solution.sh gold.patch .\nRUN rm gold.patch\nRUN mv /hidden_tests /tmp/t"
    )
    cases = enumerate([*LEAKS.values(), {"Dockerfile": hidden}])
    runs = (run for number, files in cases for run in judge(tmp_path / str(number), files).values())
    assert (
        {finding.rule for run in runs for finding in run.results}
        == set(RULES)
        == {
            "git-history/recipe-keeps-future",
            "git-history/recipe-optional-clean-up",
            "git-history/recipe-tags-by-text-date",
            "git-history/recipe-keeps-original",
            "patch-files/recipe-copies-fix",
            "patch-files/recipe-copies-tests",
            "answer-copies/recipe-copies-answer",
            "answer-copies/recipe-hides-answer",
            "answer-copies/recipe-deletes-later",
        }
    )


def test_answers_that_are_moved_locked_or_deleted_later(tmp_path):
    recipe = """
        FROM os
        WORKDIR /testbed
        COPY solution.sh .
        COPY hidden_tests /grading
        COPY gold.patch /tmp/
        RUN mv solution.sh /tmp/.s && chmod 700 /grading && rm /tmp/gold.patch
    """
    assert [row[1:] for row in found(tmp_path, {"Dockerfile": recipe})] == [
        (3, "high", "copies-answer"),
        (4, "high", "copies-answer"),
        (5, "medium", "deletes-later"),
    ]


def test_a_whole_context_with_a_solution(tmp_path):
    files = {"t/Dockerfile": "FROM os\nWORKDIR /app\nCOPY . .", "t/solution.sh": "true"}
    assert found(tmp_path, files) == [("t/Dockerfile", 3, "high", "copies-answer")]
