"""Programs that make accounts and install packages."""

from leakaudit.core.rulebook import knowledge
from leakaudit.sandbox.recipe.call import Program, ProgramCall
from leakaudit.sandbox.recipe.disk import Item

_VALUED = "u g G d s c p k K e uid gid groups home home-dir shell comment gecos password ingroup"


def _add_user(call: ProgramCall) -> None:
    is_useradd = call.command.program == "useradd"
    options = call.options(_VALUED if is_useradd else f"{_VALUED} h")
    if not options.operands:
        return
    name, *joined = options.operands
    # BusyBox's adduser has -g for the comment and -G for the first group.
    group = options.value("g", "gid") if is_useradd else options.value("G", "ingroup", "gid")
    row = call.image.add_user(
        name, options.value("u", "uid"), group, options.value("d", "h", "home", "home-dir")
    )
    if options.has("m", "create-home") or not (is_useradd or joined or options.has("H", "no-create-home")):
        call.disk.folder(row[5], like=Item(0o755, int(row[2]), int(row[3]), cause=call.place))
    for each in filter(None, options.value("G", "groups").split(",") if is_useradd else joined):
        call.image.join(name, each, call.place)


def _add_group(call: ProgramCall) -> None:
    options = call.options("g gid")
    if len(options.operands) == 2:
        call.image.join(options.operands[0], options.operands[1], call.place)
    elif options.operands:
        call.image.group(options.operands[0], options.value("g", "gid"))


def _change_user(call: ProgramCall) -> None:
    options = call.options(f"{_VALUED} a" if call.command.program == "gpasswd" else _VALUED)
    last = "".join(options.operands[-1:])
    user, groups = (options.value("a"), last) if options.value("a") else (last, options.value("G", "groups"))
    for group in filter(None, groups.split(",")):
        call.image.join(user, group, call.place)


def _install(call: ProgramCall) -> None:
    operands = call.options().operands
    provided = knowledge("repo/tasks")["base_image"]["packages"]
    if "install" in operands or "add" in operands:
        for program in filter(None, (provided.get(word.partition("=")[0]) for word in operands)):
            call.image.install(program)


PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(("useradd", "adduser"), _add_user),
    **dict.fromkeys(("groupadd", "addgroup"), _add_group),
    **dict.fromkeys(("usermod", "gpasswd"), _change_user),
    **dict.fromkeys(("apt-get", "apt", "apk", "dnf", "microdnf", "yum", "zypper"), _install),
}
