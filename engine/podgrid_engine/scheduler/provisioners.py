"""What is known of storage drivers: where their volumes live, and whether they are attached."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from podgrid_engine.model.storage import Claim, NodeDriver, StorageClass

ASSUMED_CLASS = "(assumed default)"
# Stands in for the provisioner of a class whose volumes are made by hand, and were not listed.
UNLISTED_VOLUMES = "podgrid.io/unlisted-volumes"
# Their volumes live on one node's own disks.
NODE_LOCAL_PROVISIONERS = frozenset(
    {"rancher.io/local-path", "openebs.io/local", "local.csi.openebs.io", "topolvm.io"}
    | {UNLISTED_VOLUMES}
)
# Their volumes are reached over the network, from any zone.
_ZONELESS_PROVISIONER = re.compile(
    r"(^|[./-])(nfs|efs|smb|file|filestore|ceph|cephfs|rbd|glusterfs|longhorn)([./-]|$)"
)
# Drivers that only mount, going by their names. A CSIDriver object says so for certain.
_MOUNTING_DRIVER = re.compile(
    r"(^|[./-])(nfs|efs|smb|file|filestore|cephfs|glusterfs|lustre|fsx|s3|blob|gcsfuse|juicefs"
    r"|hostpath|local)([./-]|$)"
)
_IN_TREE_DISK_PROVISIONER = re.compile(
    r"kubernetes\.io/(aws-ebs|azure-disk|cinder|gce-pd|vsphere-volume)"
)


class Attachments(Struct, frozen=True, eq=False):
    """What CSINodes and VolumeAttachments say, by node name, and what CSIDrivers say."""

    drivers: Mapping[str, Mapping[str, NodeDriver]] = {}
    volumes: Mapping[str, Sequence[str]] = {}
    # By driver name: its attachRequired.
    required: Mapping[str, bool] = {}
    # The drivers that set preventPodSchedulingIfMissing.
    must_be_installed: frozenset[str] = frozenset()

    def is_needed_by(self, driver: str) -> bool:
        """Whether the volumes of a CSI driver, or of another provisioner, have to be attached."""
        if driver in self.required:
            return self.required[driver]
        # No CSI driver has a slash in its name.
        if "/" in driver:
            return bool(_IN_TREE_DISK_PROVISIONER.fullmatch(driver))
        unattached = driver in ("", ASSUMED_CLASS) or driver in NODE_LOCAL_PROVISIONERS
        return not (unattached or _MOUNTING_DRIVER.search(driver))


def is_zoneless(claim: Claim, storage_class: StorageClass) -> bool:
    """Whether the claim's volume can be reached from any zone."""
    shared = "ReadWriteMany" in claim.access_modes
    return shared or bool(_ZONELESS_PROVISIONER.search(storage_class.provisioner))


def has_a_choice(claim: Claim, storage_class: StorageClass) -> bool:
    """Whether the provisioner picks one of several places for the volume."""
    if storage_class.provisioner in NODE_LOCAL_PROVISIONERS:
        return True
    allowed = storage_class.allowed_topologies
    terms = allowed.node_selector_terms if allowed else ()
    zonal = [each for term in terms for each in term.match_expressions if "zone" in each.key]
    one_zone = len(terms) == 1 and any(len(each.values) == 1 for each in zonal)
    return not (one_zone or is_zoneless(claim, storage_class))
