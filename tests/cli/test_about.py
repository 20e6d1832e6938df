import json


def install(folder, name):
    record = folder / f"{name.replace('-', '_')}-4.12.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 4.12.0\n")


def test_info_names_opencv_packages_that_clash(cli, tmp_path, monkeypatch):
    install(tmp_path, "opencv-python")
    install(tmp_path, "opencv-python-headless")
    monkeypatch.syspath_prepend(tmp_path)
    warning = json.loads(cli("info", "--json")[1])["warning"]
    assert warning.startswith("opencv-python and opencv-python-headless overwrite")
    assert warning.endswith("pip install opencv-python")
    assert warning in cli("info")[1]
