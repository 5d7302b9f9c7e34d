import shutil

import pytest

from leakaudit.core.errors import InputError
from tests.checks.gateway.gateway_logs import invalid, record, scan, write


@pytest.mark.parametrize("form", ["tar", "gztar", "bztar", "zip"])
def test_an_archive_of_logs_is_refused(tmp_path, form):
    (tmp_path / "logs").mkdir()
    write(tmp_path / "logs" / "proxy.log", record(0, invalid("x")))
    archive = shutil.make_archive(str(tmp_path / "all"), form, tmp_path / "logs")
    with pytest.raises(InputError, match="is an archive: unpack it"):
        scan(archive)
