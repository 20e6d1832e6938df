"""A few steps of the whole training on rendered heads, with our kernels held to PyTorch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastface as ff
from fastface._core import kernels
from fastface.datasets.synthetic import render_head
from fastface.faces.quality.conditions import INPUT_SHAPE, LEARNT

torch = pytest.importorskip("torch", reason="PyTorch is in the dependency group `train`")

from training import assembly, branches, fitting, networks, parts, recipe, teacher  # noqa: E402
from training.corpus import Corpus  # noqa: E402

PEOPLE, LENGTH = 24, 4e-4


@pytest.fixture(scope="module")
def corpus():
    images, landmarks = zip(
        *(render_head(i, 5 * (i % 7), size=128) for i in range(PEOPLE)), strict=True
    )
    colour = np.repeat(np.array(images)[..., None], 3, axis=3)
    return Corpus(
        np.arange(PEOPLE).astype(str), colour, np.array(landmarks), np.arange(PEOPLE, dtype="u8")
    )


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    """A function that trains in one folder, its first model, and the branches that it joined."""
    targets = teacher.targets_from(np.random.default_rng(0).normal(size=(200, 128)))[:PEOPLE]
    work, joined, join = tmp_path_factory.mktemp("training"), [], assembly.join
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_COMPONENTS", 12)
        patch.setattr(assembly, "join", lambda *given: joined.append(given) or join(*given))

        def train():
            return recipe.train_model(corpus, targets, work, LENGTH)

        yield train, train(), joined[0]


def test_the_one_call_gives_what_pytorch_does(run, every_kernel):
    _, model, (fisher, mean, trained, detail) = run
    face = ff.Face(*render_head(99, yaw=-20))
    vector = parts.fisher_vector(fisher, face.region()) - mean
    pictures = [
        branches.picture_for(view, face.region()) for view in (branches.HALVES, branches.FLAT)
    ]
    outputs = [
        fitting.predict(n, x[None])[0] for n, x in zip(trained, [vector, *pictures], strict=True)
    ]
    wanted = [np.dot(assembly.BRANCH_WEIGHTS, outputs), detail @ vector]
    for ours, theirs in zip(np.split(model.extract(face)[:-1], [128]), wanted, strict=True):
        # The weights have eight bits.
        assert_allclose(ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=0.01)


def test_the_model_saves_and_has_the_shipped_ones_templates(run, tmp_path):
    face = ff.Face(*render_head(99))
    run[1].save(tmp_path / "model.npz")
    template = ff.load_matcher(tmp_path / "model.npz").enroll(face)
    assert (template.model_id, template.vector.nbytes) == (run[1].model_id, 384)


def test_a_second_run_resumes_to_the_same_model(run):
    train, model, _ = run
    assert train().model_id == model.model_id


def test_a_packed_network_gives_what_pytorch_does(every_kernel, rng):
    torch.manual_seed(0)
    network = networks.convolutional((16, 8, 2), [(16, 1), (32, 2)], 24, 5)
    torch.nn.init.normal_(network[-1].weight)
    inputs = rng.normal(size=(6, 16, 8, 2)).astype(np.float32)
    network(fitting.as_tensor(3 * inputs + 1))  # which moves the normalisations' statistics
    wanted = fitting.predict(network.eval(), inputs)
    layers = networks.packed(network)
    ours = kernels().Sequential(layers, (16, 8, 2)).forward(inputs)
    assert_allclose(ours, wanted, atol=0.02 * abs(wanted).max())


@pytest.mark.parametrize("muon", [True, False])
def test_training_lowers_the_loss(rng, tmp_path, muon):
    torch.manual_seed(0)
    inputs = rng.normal(size=(64, 8)).astype(np.float32)
    targets, network = np.abs(inputs[:, :2]), networks.dense(8, 16, 32, 2)
    schedule = fitting.Schedule(64 * 200, 64, rate=0.02, muon=muon)
    fitting.fit(network, iter(lambda: [inputs, targets], None), schedule, tmp_path / "steps.pt")
    assert np.mean((fitting.predict(network, inputs) - targets) ** 2) < 0.5 * targets.var()


def test_the_estimator_of_conditions_trains_to_a_file_of_the_shipped_shape(corpus, tmp_path):
    from fastface.faces.quality.conditions import load_layers

    layers = load_layers(recipe.train_conditions(corpus, tmp_path, LENGTH))
    odds = kernels().Sequential(layers, INPUT_SHAPE).forward(np.ones((1, *INPUT_SHAPE), "f4"))
    assert odds.shape == (1, len(LEARNT))
    assert odds.mean() < 0  # most pictures have no fault, which a few steps already learn
