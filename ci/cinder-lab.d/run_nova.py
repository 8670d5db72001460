"""Nova's API, conductor, scheduler and compute service. A disk is plugged in as a loop device."""

import nova.monkey_patch  # noqa: F401

import errno
import os
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

from nova import config, context, objects, service
from nova.db import migration
from nova.virt import fake
from oslo_config import cfg
from oslo_log import log

import switches


def link(instance: Any, connection: Any) -> Path:
    # A virtio disk's serial number holds 20 bytes, so the guest sees a truncated volume id.
    return Path("by-id", instance.uuid, "virtio-" + connection["serial"][:20])


def is_mounted(device: Path) -> bool:
    try:
        os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        return error.errno == errno.EBUSY
    return False


class LoopDriver(fake.MediumFakeDriver):
    def attach_volume(
        self, _context: Any, connection: Any, server: Any, *_: Any, **__: Any
    ) -> None:
        switches.obey("attach")
        command = ["losetup", "--find", "--show", connection["data"]["device_path"]]
        name = link(server, connection)
        name.parent.mkdir(exist_ok=True)
        name.symlink_to(subprocess.check_output(command, text=True).strip())

    def detach_volume(
        self, _context: Any, connection: Any, server: Any, *_: Any, **__: Any
    ) -> None:
        switches.obey("detach")
        name = link(server, connection)
        if not name.is_symlink():
            return
        device = name.resolve()
        # A loop device outlives its removal while it is mounted, where a real disk loses data.
        if is_mounted(device):
            with Path("log/unplugged-while-mounted").open("a") as harm:
                print(connection["serial"], file=harm)
        # The link goes first, since the device's number may be another's at once.
        name.unlink()
        subprocess.check_call(["losetup", "--detach", device])

    def extend_volume(self, _context: Any, connection: Any, server: Any, _size: int) -> None:
        switches.obey("grow")
        subprocess.check_call(["losetup", "--set-capacity", link(server, connection).resolve()])


fake.LoopDriver = LoopDriver
objects.register_all()
config.parse_args(["nova", "--config-file", "nova.conf"], default_config_files=[])
log.setup(cfg.CONF, "nova")
migration.db_sync(database="api")
migration.db_sync(database="main")
admin = context.get_admin_context()
cell = objects.CellMapping(
    admin,
    uuid=str(uuid.uuid4()),
    name="cell1",
    transport_url="fake:/",
    database_connection=cfg.CONF.database.connection,
)
cell.create()
# Nova files servers it cannot schedule in cell 0, which needs a database of its own.
cell0 = objects.CellMapping(
    admin,
    uuid=cell.CELL0_UUID,
    name="cell0",
    transport_url="none:///",
    database_connection=cell.database_connection + ".cell0",
)
cell0.create()
with context.target_cell(admin, cell0) as targeted:
    migration.db_sync(context=targeted)
objects.HostMapping(admin, host="lab", cell_mapping=cell).create()
for part in "conductor", "compute", "scheduler":
    service.Service.create(binary=f"nova-{part}", topic=part).start()
service.WSGIService("osapi_compute").start()
while True:
    time.sleep(3600)
