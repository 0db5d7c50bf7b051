import io
import json

import numpy as np
import pytest

from nearkin import AutoKNNClassifier
from nearkin.auto.state import from_state, to_state


def saved(model):
    facts, arrays = to_state(model)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    file.seek(0)
    return json.loads(json.dumps(facts, allow_nan=False)), dict(np.load(file))


def test_a_loaded_model_is_the_same_model(model, new, answers):
    loaded, rows = from_state(*saved(model)), new[0][:200]
    conformal = "predict_set" if hasattr(model, "classes_") else "predict_interval"
    assert vars(loaded).keys() == vars(model).keys()
    assert np.array_equal(answers(loaded, rows), answers(model, rows))
    for method in (conformal, "unfamiliar"):
        assert np.array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows))
    assert str(loaded.explain(rows[:2])) == str(model.explain(rows[:2]))
    assert loaded.summary() == model.summary()


def test_weights_groups_and_object_labels_are_saved(train):
    frame, labels = train[0][:100], train[1][:100].astype(object)
    model = AutoKNNClassifier(class_weight={"low": 3}).fit(frame, labels, np.arange(100) // 4)
    loaded = from_state(*saved(model))
    assert loaded.class_weight == {"low": 3}
    assert np.array_equal(loaded.predict(frame), model.predict(frame))


def test_a_damaged_state_is_refused(classifier):
    facts, arrays = saved(classifier)
    for prefix in ("examples", "warp", "order"):
        for key in [key for key in arrays if key.startswith(prefix)]:
            with pytest.raises(ValueError, match="damaged"):
                from_state(facts, arrays | {key: arrays[key][:-1]})
    (labels,) = [k for k, a in arrays.items() if k.startswith("examples") and a.dtype == np.int64]
    with pytest.raises(ValueError, match="damaged"):
        from_state(facts, arrays | {labels: arrays[labels] + 5})
