"""Whom the agent runs as, and the settings that lead out of its container."""

import posixpath
from collections.abc import Iterator, Sequence

from leakaudit.checks.privileges import DangerousSetting, dangerous_settings
from leakaudit.commands.repo.files import Checkout
from leakaudit.commands.repo.launch.images import (
    Image,
    agent_images,
    guessed_role,
    image_of,
    is_root,
    read_image,
    recipe_of,
)
from leakaudit.commands.repo.launch.knowledge import has
from leakaudit.commands.repo.launch.model import Harness, Mention, Said, Start
from leakaudit.commands.repo.launch.mounts import mounts_engine_socket
from leakaudit.commands.repo.launch.verdicts import Verdicts
from leakaudit.commands.repo.roles import Role
from leakaudit.core.model import Severity
from leakaudit.formats.docker_run import PRIVILEGE_FLAGS
from leakaudit.sandbox import run


def judge_privileges(
    starts: Sequence[Start],
    harness: Harness,
    checkout: Checkout,
    task_folders: Sequence[str],
    verdicts: Verdicts,
) -> None:
    recipes = checkout.live("dockerfile", outside=task_folders)
    used: dict[str, Role] = {}
    any_known = any(start.role.who == "agent" for start in starts)
    for start in starts:
        _judge_run_settings(start, verdicts)
        recipe = (
            recipe_of(start, recipes)
            if start.role.who == "agent" and not (start.partial or start.hosted)
            else None
        )
        image = read_image(checkout, recipe, start.role) if recipe else None
        if image:
            used[image.path] = start.role
        if start.role.who == "agent" or not (any_known or start.partial):
            _user(start, image, harness, verdicts)
    drops = any(not is_root(user.said) for user in harness.users if user.role.may_be_agent) or any(
        not is_root(user) for start in starts for user in start.all("user")
    )
    for user in () if drops or any_known else harness.users:
        if is_root(user.said) and user.role.who == "agent" and user.role.sure:
            verdicts.leak("privileges/root", user.said.place, str(user.said), user.role, user.name)
    grants = [grant for grant in harness.grants if grant.role.who == "agent" and grant.role.sure]
    # Images that only look like the agent's count where nothing else says whom it runs as.
    guess = not (task_folders or used or verdicts.is_settled)
    written = (
        image_of(text.text, text.place_of_line, role, lambda _: [])
        for text, named in harness.dockerfiles
        if guess and (role := guessed_role(named, text.text))
    )
    for image in (*agent_images(checkout, recipes, used, guess=guess), *filter(None, written)):
        role = used.get(image.path, image.role)
        grants += [Mention(grant.said, role) for grant in image.grants]
        if image.path not in used and not drops:
            _image_user(image, role, verdicts, "no launcher in the repository selects another user")
    for grant in grants:
        verdicts.leak(
            f"privileges/{grant.said.text}", grant.said.place, grant.said.label, grant.role, grant.name
        )


def _judge_run_settings(start: Start, verdicts: Verdicts) -> None:
    def report(rule: str, said: Said, effect: str = "", severity: Severity | None = None) -> None:
        doubt = said.condition and f"that holds if {said.condition}"
        evidence, key = f"{start.how}: {said}{effect}", f"{start.name} {said.text}"
        for place in filter(None, (said.place, said.origin)):
            verdicts.leak(rule, place, evidence, start.role, key, doubt=doubt, severity=severity)

    for said in (*filter(mounts_engine_socket, start.all("mount")), *start.all("use_api_socket")):
        report("privileges/engine-socket", said)
    for said, danger in _dangerous_values(start):
        if not danger.root_can:
            report(danger.rule, said)
        # A capability that only weakens the sandbox is not worth a finding if it may be anyone's.
        elif start.role.who == "agent" or not danger.severity:
            effect = "do anything" if said.text.upper() == "ALL" else danger.root_can
            report(danger.rule, said, f", with which root can {effect}", danger.severity)


def _dangerous_values(start: Start) -> Iterator[tuple[Said, DangerousSetting]]:
    """Yield what `scan` would find in each value. Each is judged alone, having its own line and condition."""
    for flag in PRIVILEGE_FLAGS:
        for said in start.all(flag.setting):
            if not said.text.startswith("$"):  # else even the kind of value is only known at run time
                alone = run.with_privileges(run.Start(), [(flag.setting, said.text)])
                yield from ((said, danger) for danger in dangerous_settings(alone))


def _user(start: Start, image: Image | None, harness: Harness, verdicts: Verdicts) -> None:
    folder = posixpath.dirname(start.place.path)
    later = [
        user.said
        for user in harness.users
        if user.role.may_be_agent and not is_root(user.said) and not start.partial
        if user.said.place.path == start.place.path
        or (user.role.who == "agent" and (user.said.place.path.startswith(folder) or len(harness.starts) < 4))
    ]
    stated = start.all("user")
    other = next((user for user in (*stated, *later) if not is_root(user)), None)
    if other and (other.known or "id" in other.text.lower()):
        verdicts.clear(other.place, str(other), start.role)
    elif other:
        verdicts.undecided(
            other.place, "the agent's user is only known at run time: pass it to `scan --user`"
        )
    elif stated:
        verdicts.leak("privileges/root", stated[0].place, f"{start.how}: {stated[0]}", start.role, start.name)
    elif image:
        if _image_user(
            image, start.role, verdicts, f"{start.place.path}:{start.place.line} selects no other user"
        ):
            evidence = f"{start.how} selects no user, and neither does {image.path}"
            verdicts.leak("privileges/root", start.place, evidence, start.role, start.name, doubt=image.doubt)
    elif not (start.partial or start.hosted):
        name = "".join(said.text for said in start.all("image")[:1])
        doubt = None if has("root_images", name) else "that is root unless the image has a USER"
        evidence = f"{start.how} selects no user, and nor does a later command"
        verdicts.leak("privileges/root", start.place, evidence, start.role, start.name, doubt=doubt)


def _image_user(image: Image, role: Role, verdicts: Verdicts, launcher: str) -> bool:
    """Whether the image leaves the agent as root."""
    if image.user and not is_root(image.user):
        if role.sure:
            verdicts.clear(image.user.place, f"USER {image.user.text}", role)
    elif image.switches_user:
        verdicts.undecided(
            image.base.place, "the image's entry point changes user: scan the running container"
        )
    else:
        evidence = (
            f"{'the last USER is root' if image.user else 'the last stage has no USER'}, and {launcher}"
        )
        verdicts.leak(
            "privileges/root", (image.user or image.base).place, evidence, role, "image", doubt=image.doubt
        )
        return True
    return False
