# SPDX-License-Identifier: MIT
"""Acts out a pod with folders for volumes, and prints its container's variables: pod.py POD [PATCH]

The init container's image is ./image.
"""

import subprocess
import sys
from pathlib import Path

import yaml

pod, *patches = (yaml.safe_load(Path(name).read_text())["spec"] for name in sys.argv[1:])
volumes = {volume["name"]: Path("volumes", volume["name"]).resolve() for volume in pod["volumes"]}


def outside(container, word):
    """Where a path that the container sees is on this machine."""
    for mount in container["volumeMounts"]:
        if Path(word).is_relative_to(mount["mountPath"]):
            return volumes[mount["name"]] / Path(word).relative_to(mount["mountPath"])
    return f"image{word}" if word.startswith("/") else word


for folder in volumes.values():
    folder.mkdir(parents=True, exist_ok=True)
for init in pod["initContainers"]:
    subprocess.run([outside(init, word) for word in init["command"]], check=True)

(service,) = pod["containers"]
for patch in patches:
    (change,) = patch["template"]["spec"]["containers"]
    assert change["name"] == service["name"]
    service["env"] += change["env"]
for variable in service["env"]:
    print(f"{variable['name']}={outside(service, variable['value'])}")
