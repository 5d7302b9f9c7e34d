"""Ask the engine about the volumes and networks that run settings only name."""

from dataclasses import replace
from pathlib import Path

from leakaudit.core.options import Options
from leakaudit.sandbox.engine.client import NoEngine, connect
from leakaudit.sandbox.engine.mounts import borrow_mounts, existing_volume
from leakaudit.sandbox.engine.networks import Topology
from leakaudit.sandbox.source import Source


def complete(source: Source, options: Options, scratch: Path) -> None:
    """Fill in the source's volumes and networks from the engine.

    Without an engine they stay as they are: a volume not read, a network not known.
    """
    try:
        with connect() as api:
            if source.start.networking:
                source.start = replace(
                    source.start, networking=Topology(api).completed(source.start.networking)
                )
            for mount in source.unread_volumes():
                if filling := existing_volume(api, mount, scratch):
                    source.fillings[mount] = filling
            for spec in options.volumes_from:
                borrow_mounts(api, spec, source, scratch)
    except NoEngine:
        if options.volumes_from:
            raise
