import shutil
import sys
from pathlib import Path

from common.packaging.build import package
from common.runtime.files import file_digest, read_json, write_json
from common.workflows.prediction import predict
from tests.helpers import BUNDLES
from tests.label.servers import copy_as_lps, same_mask, serving


def test_the_stock_app_infers_and_trains_with_both_packaged_bundles(tmp_path, datasets, runs):
    app, studies = tmp_path / "monaibundle", tmp_path / "studies"
    shutil.copytree(Path(sys.prefix, "monailabel/sample-apps/monaibundle"), app)
    scans, labels = {}, {}
    for bundle in BUNDLES:
        shutil.unpack_archive(package(runs[bundle], tmp_path / "zoo"), app / "model")
        recipe = app / "model" / bundle / "configs/train.json"
        write_json(recipe, read_json(recipe) | {"epoch_length": 6})
        label = min(datasets[bundle].glob("labelsTr/*"))
        scans[bundle] = copy_as_lps(datasets[bundle] / "imagesTr" / label.name, studies / f"{bundle}.nii.gz")
        labels[bundle] = copy_as_lps(label, tmp_path / "drawn" / f"{bundle}.nii.gz")

    def serves_the_command_lines_mask(bundle, run, folder):
        expected = predict(run, scans[bundle], folder) / scans[bundle].name
        return same_mask(server.infer(bundle, bundle, folder / "served.nrrd"), expected)

    command = ["-m", "common.label", "start_server", "--app", app, "--studies", studies, "--host", "127.0.0.1"]
    conf = ["--conf", "models", ",".join(BUNDLES), "--conf", "zoo_source", "ngc", "--conf", "sam2", "false"]
    with serving(tmp_path / "server", *command, *conf) as server:
        assert list(server.info()["models"]) == list(server.info()["trainers"]) == BUNDLES
        for bundle in BUNDLES:
            assert serves_the_command_lines_mask(bundle, runs[bundle], tmp_path / f"{bundle}_before")
        for bundle in BUNDLES:
            models = app / "model" / bundle / "models"
            shipped = file_digest(models / "model.pt")
            server.submit(bundle, labels[bundle], server.info()["models"][bundle]["labels"])
            server.train(bundle, max_epochs=1)
            server.send("DELETE", "/datastore/label", params={"id": bundle, "tag": "final"})
            assert file_digest(models / "model.pt") != shipped
            assert shipped in map(file_digest, models.glob("model_*.pt"))
            assert serves_the_command_lines_mask(bundle, models.parent, tmp_path / f"{bundle}_after")
    assert server.network_events == ["socket.bind 127.0.0.1"]
