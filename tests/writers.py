"""Generated files in the formats that users bring. Affines are RAS."""

import h5py
import nrrd
import numpy as np
import pydicom
import SimpleITK
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

TO_LPS = np.diag([-1.0, -1, 1, 1])
PATIENT = {"PatientName": "Private^Name", "PatientBirthDate": "19310727"}


def write_itk(path, array, affine):
    lps = TO_LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image = SimpleITK.GetImageFromArray(array.T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    SimpleITK.WriteImage(image, path)
    return path


def write_dicom(folder, array, affine, prefix="", shuffle=True, **tags):
    """One file a slice of the last axis, without an extension."""
    folder.mkdir(parents=True, exist_ok=True)
    lps, count = TO_LPS @ affine, array.shape[2]
    spacing = np.linalg.norm(lps[:3, :2], axis=0)
    names = np.random.default_rng(0).permutation(count) if shuffle else range(count)
    tags = PATIENT | {"SeriesInstanceUID": generate_uid(), "SeriesNumber": 1, "Modality": "MR"} | tags
    for index, name in enumerate(names):
        file = pydicom.Dataset()
        file.file_meta = FileMetaDataset()
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        file.SOPClassUID, file.InstanceNumber = MRImageStorage, index + 1
        file.ImageOrientationPatient = (lps[:3, :2] / spacing).T.ravel().round(8).tolist()
        file.ImagePositionPatient = (lps @ (0, 0, index, 1))[:3].round(5).tolist()
        file.PixelSpacing = spacing[::-1].round(8).tolist()
        file.set_pixel_data(np.ascontiguousarray(array[..., index].T, np.uint16), "MONOCHROME2", 16)
        file.update(tags)
        file.save_as(folder / f"{prefix}{name + 1:03d}", enforce_file_format=True)
    return folder


def write_segmentation(path, layers, affine, segments):
    """A Slicer segmentation. `segments` are (name, layer, value)."""
    lps = TO_LPS @ affine
    header = {"space": "left-posterior-superior", "space origin": lps[:3, 3], "space directions": lps[:3, :3].T}
    if len(layers) > 1:
        header |= {"space directions": np.r_[[[np.nan] * 3], lps[:3, :3].T], "kinds": ["list"] + ["domain"] * 3}
    for index, segment in enumerate(segments):
        header |= {
            f"Segment{index}_{key}": each for key, each in zip(("Name", "Layer", "LabelValue"), segment, strict=True)
        }
    path.parent.mkdir(parents=True, exist_ok=True)
    nrrd.write(str(path), np.array(layers if len(layers) > 1 else layers[0], np.uint8), header)
    return path


def write_h5(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path
