"""A data set's download, as a folder or as archives."""

import hashlib
import shutil
import tarfile
import urllib.request
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfspectral.errors import InputError, reading, summary
from tfspectral.io.atomic import staged, staging_folder

ARCHIVE_SUFFIXES = (".zip", ".tgz", ".tar", ".gz")


def files_under(source: Path) -> list[Path]:
    """Every file, without hidden ones and the extras that macOS adds to archives."""
    if source.is_file():
        return [source]
    found = []
    for entry in sorted(source.iterdir()):
        if not entry.name.startswith((".", "__MACOSX")) and entry.exists():
            found += files_under(entry)
    return found


def fingerprint(source: Path) -> str:
    """Changes whenever the source's place, or the name, size or date of any of its files, does."""
    listing = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files_under(source.resolve())]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def download(urls: Sequence[str], folder: Path) -> None:
    for url in urls:
        target = folder / url.rsplit("/", 1)[1]
        if target.exists():
            continue
        with staged(target) as temporary:
            try:
                with urllib.request.urlopen(url, timeout=60) as response, temporary.open("wb") as file:
                    shutil.copyfileobj(response, file)
                    if response.length:
                        raise OSError("it was cut short")
            except OSError as error:
                raise InputError(
                    f"{url}: the download failed ({summary(error)}). Fetch it, then pass --source"
                ) from error


@contextmanager
def unpacked(source: Path, scratch: Path, wanted_suffixes: Sequence[str]) -> Iterator[list[Path]]:
    """The source's files. Archives are unpacked under `scratch`, unless that has been done beside them."""
    files = files_under(source)
    archives = [file for file in files if file.suffix.lower() in ARCHIVE_SUFFIXES]
    if source.is_file() and not archives:
        raise InputError(f"{source}: it is neither a folder nor a zip or tar archive")
    has_loose_files = any(file.suffix.lower() in wanted_suffixes for file in files)
    archives = [archive for archive in archives if not _is_unpacked(archive, files, has_loose_files)]
    if not archives:
        yield files
        return
    with staging_folder(scratch) as folder:
        for archive in archives:
            with reading(archive, "an archive"):
                _extract(archive, folder / archive.stem)
        yield files + files_under(folder)


def _is_unpacked(archive: Path, files: list[Path], has_loose_files: bool) -> bool:
    if not has_loose_files:
        return False
    with reading(archive, "an archive"):
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                names = [member.filename for member in zipped.infolist() if not member.is_dir()]
        else:
            with tarfile.open(archive) as tarred:
                names = [member.name for member in tarred if member.isfile()]
    return {Path(name).name for name in names if not Path(name).name.startswith(".")} <= {file.name for file in files}


def _extract(archive: Path, folder: Path) -> None:
    if zipfile.is_zipfile(archive):
        shutil.unpack_archive(archive, folder, "zip")
    else:
        shutil.unpack_archive(archive, folder, "tar", filter="data")
