"""Cinder's API, scheduler and volume managers in one process. A volume is a sparse file."""

import cinder.cmd.volume  # noqa: F401

import os
import time
from pathlib import Path
from typing import Any

from cinder import coordination, objects, rpc, service
from cinder.db import migration
from cinder.volume import driver
from oslo_config import cfg
from oslo_log import log

import switches


def backing_file(volume: Any) -> Path:
    return Path("volumes", volume.id).absolute()


class FileDriver(driver.VolumeDriver):
    def create_volume(self, volume: Any) -> None:
        switches.obey("create")
        backing_file(volume).touch()
        os.truncate(backing_file(volume), volume.size << 30)

    def extend_volume(self, volume: Any, size: int) -> None:
        switches.obey("extend")
        os.truncate(backing_file(volume), size << 30)

    def delete_volume(self, volume: Any) -> None:
        switches.obey("delete")
        backing_file(volume).unlink(missing_ok=True)

    def initialize_connection(self, volume: Any, connector: Any, **_: Any) -> dict[str, Any]:
        switches.obey("connect")
        return {"driver_volume_type": "local", "data": {"device_path": str(backing_file(volume))}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, Any]:
        return {
            "volume_backend_name": "file",
            "vendor_name": "lab",
            "driver_version": "1",
            "storage_protocol": "file",
            "total_capacity_gb": 500,
            "free_capacity_gb": 500,
            "reserved_percentage": 0,
            "multiattach": True,
        }

    def nothing(self, *_: Any, **__: Any) -> None:
        pass

    check_for_setup_error = ensure_export = create_export = nothing
    remove_export = terminate_connection = nothing


objects.register_all()
cfg.CONF(["--config-file", "cinder.conf"], project="cinder")
log.setup(cfg.CONF, "cinder")
migration.db_sync()
coordination.COORDINATOR.start()
rpc.init(cfg.CONF)
service.Service.create(binary="cinder-scheduler").start()
for zone in cfg.CONF.enabled_backends:
    service.Service.create(binary="cinder-volume", host=f"lab@{zone}", service_name=zone).start()
service.WSGIService("osapi_volume").start()
while True:
    time.sleep(3600)
