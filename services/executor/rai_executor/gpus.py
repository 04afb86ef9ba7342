"""Finds this machine's GPUs by asking nvidia-smi."""

import csv
import math
import shutil
import subprocess

from rai_shared.errors import Misconfigured
from rai_shared.fleet import Gpu
from rai_shared.hardware import generation_with
from rai_shared.settings import Settings
from rai_shared.units import GIB


def find_gpus(settings: Settings) -> tuple[Gpu, ...]:
    if settings.gpus in ((), ("none",)):
        return ()
    gpus = read_gpus(_ask_nvidia_smi()) if shutil.which("nvidia-smi") else []
    if settings.gpus:
        known = {key: gpu for index, gpu in enumerate(gpus) for key in (str(index), gpu.uuid)}
        if unknown := [key for key in settings.gpus if key.isdecimal() and key not in known]:
            raise Misconfigured(
                f"nvidia-smi lists no GPU {unknown[0]}. In RAID_GPUS, give indexes that it lists, or UUIDs."
            )
        gpus = list(dict.fromkeys(known.get(key) or Gpu(uuid=key) for key in settings.gpus))
    overrides = {"model": settings.gpu_model, "generation": settings.gpu_generation, "memory": settings.gpu_memory}
    return tuple(gpu.but(**{name: value for name, value in overrides.items() if value}) for gpu in gpus)


def read_gpus(table: str) -> list[Gpu]:
    gpus = []
    for row in csv.reader(table.splitlines(), skipinitialspace=True):
        if len(row) >= 3:
            uuid, model, mebibytes, capability, *_ = *row, ""
            # Rounded up to the size that it is sold as: a V100 of 16 GB reports 16160 MiB.
            memory = math.ceil(_number(mebibytes) / 1024) * GIB
            gpus.append(Gpu(uuid=uuid, model=model, memory=memory, generation=generation_with(_number(capability))))
    return gpus


def _number(text: str) -> float:
    return float(text) if text[:1].isdecimal() else 0  # else `[N/A]`


def _ask_nvidia_smi() -> str:
    # Older drivers, which older GPUs need, refuse a query that names compute_cap.
    for fields in ("uuid,name,memory.total,compute_cap", "uuid,name,memory.total"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        try:
            result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        except subprocess.TimeoutExpired:
            raise Misconfigured("nvidia-smi hangs. Mend the driver, or set RAID_GPUS=none.") from None
        if result.returncode == 0:
            return result.stdout
    said = (result.stdout + result.stderr).strip()
    raise Misconfigured(f"nvidia-smi failed: {said} Mend the driver, or set RAID_GPUS=none to run CPU jobs only.")
