"""The services of a Compose file, as containers that the harness starts."""

import posixpath

from leakaudit.commands.repo.files import Checkout, File
from leakaudit.commands.repo.launch.commands import Whose
from leakaudit.commands.repo.launch.model import Harness, Said, Start
from leakaudit.commands.repo.launch.tables import service_role
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.formats.python.values import Place


def read_services(checkout: Checkout, file: File, whose: Whose, harness: Harness) -> bool:
    """False if Compose would reject the file, which may still be a template or an override."""
    from leakaudit.formats import compose

    root = checkout.root.resolve()
    try:
        project = compose.load_compose([root / file.path], environ={}, confine=root, lenient=True)
    except (InputError, Unreadable):
        return False

    def inside(path: object) -> str:
        return posixpath.relpath(str(path), root) if f"{path}/".startswith(f"{root}/") else str(path)

    def at(place: compose.Place) -> Place:
        return Place(inside(place.file), place.line)

    networks = {
        key: Said("internal" if network.internal else "open", at(network.place))
        for key, network in project.networks.items()
        if not network.external and "internal" not in network.unresolved
    }
    harness.networks += [(project.networks[key].name, said) for key, said in networks.items()]
    for name, service in project.services.items():
        marked = str(service.extensions.get("x-default")).lower() == "true"
        alone, serves = len(project.services) == 1, bool(service.ports)
        role = service_role(
            name,
            service.image or "",
            marked=marked,
            alone=alone,
            serves=serves,
            command=str(service.command),
            whose=whose,
        )
        start = Start(f"the service '{name}'", at(service.defined), role, name, networks=networks)
        start.partial = not (service.image or service.build)
        start.dockerfile = inside(service.build.dockerfile) if service.build else None
        joined = [
            key if key in networks else project.networks[key].name
            for key in service.networks
            if key in project.networks
        ]
        if joined == ["default"] and networks.get("default", Said("", start.place)).text == "open":
            joined = []
        for setting, key, values in (
            ("image", "image", [service.image]),
            ("user", "user", [service.user]),
            ("network", "network_mode", [service.network_mode]),
            ("network", "networks", joined),
            ("privileged", "privileged", ["true" * service.privileged]),
            ("socket", "use_api_socket", ["true" * service.use_api_socket]),
            ("capability", "cap_add", service.cap_add),
            ("pid", "pid", [service.pid]),
        ):
            start.add(setting, (Said(v, at(service.place(key)), label=f"{key}: {v}") for v in values if v))
        binds = (mount for mount in service.mounts if mount.type == "bind")
        start.add("mount", (Said(f"{inside(m.source)}:{m.target}", at(m.place)) for m in binds))
        harness.starts.append(start)
    return True
