import json
import shutil

from trimtab_deploy.installer import CHECKSUMS, DESCRIPTION, digest


def unpack(archive, folder):
    shutil.unpack_archive(archive, folder, filter="data")
    return folder / archive.stem


def later_release(kit, folder, version):
    """The same wheels under another version, as an upgrade."""
    shutil.copytree(kit, folder)
    description = folder / DESCRIPTION
    before = digest(description)
    description.write_text(json.dumps(json.loads(description.read_text()) | {"version": version}))
    (folder / CHECKSUMS).write_text((kit / CHECKSUMS).read_text().replace(before, digest(description)))
    return folder
