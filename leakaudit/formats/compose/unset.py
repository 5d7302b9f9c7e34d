"""Find the settings of a service that depend on a variable without a value."""

import re
from collections.abc import Collection, Iterator

from leakaudit.formats.compose.model import ComposeProject, Service
from leakaudit.formats.compose.variables import PLACEHOLDER
from leakaudit.formats.document import Place

# Whatever their value, these give the agent nothing. Variables are judged one by one.
_HARMLESS_KEYS = {"container_name", "hostname", "depends_on", "profiles", "environment", "env_file"}
# Compose files pass on API keys, proxies and the like, which the machine of an audit seldom has.
# Inspect hands a sample's metadata over with the last of these.
_MAY_BE_THE_ANSWER = re.compile(
    r"(?i)(?<![a-z])(answer|solution|flag|expected|gold|truth|oracle|target|patch)s?(?![a-z])|SAMPLE_METADATA_"
)


def unset_settings(
    project: ComposeProject, name: str, *, ignored: Collection[str]
) -> Iterator[tuple[Place, str]]:
    """Yield the place and name of each such setting that could give the agent something.

    `project` must have been read leniently, so that `${NAME}` stands for each of those variables.
    `ignored` are keys of the service that the caller accounts for.
    """

    def has_unset(value: object) -> bool:
        return any(variable in project.unset for variable in PLACEHOLDER.findall(repr(value)))

    if name not in project.services:
        return
    service = project.services[name]
    for key in sorted(service.unresolved.difference(_HARMLESS_KEYS, ignored)):
        if not key.startswith("x-"):
            yield service.place(key), key
    for variable, value in service.environment.items():
        if has_unset(value) and _MAY_BE_THE_ANSWER.search(" ".join([variable, *PLACEHOLDER.findall(value)])):
            yield service.place(f"environment.{variable}"), f"the value of {variable}"
    sources = [project.services[source] for source in project.sources_of(service)]
    for other in sources[1:]:
        for key in sorted(other.unresolved & {"volumes", "volumes_from", "network_mode", "networks"}):
            yield other.place(key), f"{key} of {other.name}"
    for source in sources:
        yield from ((place, what) for place, what, value in _resources(project, source) if has_unset(value))


def _resources(project: ComposeProject, service: Service) -> Iterator[tuple[Place, str, object]]:
    """Yield the top-level volumes, secrets and configs that a service uses."""
    for mount in service.mounts:
        if mount.type == "volume" and (volume := project.volumes.get(mount.source or "")):
            # A name that only has the project's for a prefix is that of a new volume.
            name = volume.name.removeprefix(project.name)
            yield volume.place, f"the volume {mount.source}", (name, volume.driver, volume.driver_opts)
    for grants, contents in ((service.secrets, project.secrets), (service.configs, project.configs)):
        for grant in grants:
            if content := contents.get(grant.source):
                yield content.place, f"the content of '{grant.source}'", (content.file, content.content)
