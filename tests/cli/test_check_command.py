import json

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import qpsvm
from tests.support import blobs, run

X, SIGNS = blobs(50)
X = (X + 0.5).round(3)
BEST = qpsvm.solve(qpsvm.SoftMargin(), X, SIGNS)
ROUNDED = ",".join(f"{each:.2f}" for each in [*BEST.theta, BEST.theta0])


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.c_[X, SIGNS], delimiter=",", header="p,q,r,label", comments="")


def libsvm(options, labels=SIGNS, rows=X):
    dump_svmlight_file(rows, labels, "train.txt", zero_based=False)
    svmutil = pytest.importorskip("libsvm.svmutil")
    model = svmutil.svm_train(*svmutil.svm_read_problem("train.txt"), f"{options} -q")
    svmutil.svm_save_model("model", model)


def liblinear(options, labels=SIGNS):
    dump_svmlight_file(X, labels, "train.txt", zero_based=False)
    liblinearutil = pytest.importorskip("liblinear.liblinearutil")
    model = liblinearutil.train(*liblinearutil.svm_read_problem("train.txt"), f"{options} -q")
    liblinearutil.save_model("model", model)


def checked(*arguments):
    result = run("check", *arguments, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["ok"])
    return report


def refusal(*arguments):
    result = run("check", *arguments)
    assert result.exit_code == 2
    return result.stderr


LABELS = [SIGNS, -SIGNS, np.where(SIGNS > 0, 4, 2), np.where(SIGNS > 0, 0, 1)]


@pytest.mark.parametrize("labels", LABELS)
def test_a_libsvm_model_in_either_label_order(labels):
    libsvm("-t 0 -c 0.5 -e 1e-10", labels)
    assert checked("train.txt", "model", "-C", 0.5, "--tol", 1e-6)["ok"]
    assert "other convention" in checked("train.txt", "model", "-C", 1)["diagnosis"]
    libsvm("-t 0 -c 0.5 -e 0.5", labels)
    assert checked("train.txt", "model", "-C", 0.5, "--tol", 1e-6)["excess"] > 1e-6


@pytest.mark.parametrize("labels", LABELS[1:3])
@pytest.mark.parametrize("kernel", ["-t 1 -d 2 -r 1", "-t 2 -g 0.7"])
def test_a_libsvm_model_with_a_kernel(kernel, labels):
    libsvm(f"{kernel} -c 0.5 -e 1e-10 -b 1", labels)
    assert checked("train.txt", "model", "-C", 0.5, "--tol", 1e-6)["ok"]
    assert "other convention" in checked("train.txt", "model", "-C", 1)["diagnosis"]


def test_a_libsvm_model_with_a_precomputed_kernel():
    numbered = np.c_[np.arange(1, 51), np.exp(X @ X.T / 4)]
    dump_svmlight_file(numbered, SIGNS, "train.txt", zero_based=True)
    svmutil = pytest.importorskip("libsvm.svmutil")
    problem = svmutil.svm_problem(SIGNS, numbered.tolist(), isKernel=True)
    svmutil.svm_save_model("model", svmutil.svm_train(problem, "-t 4 -e 1e-10 -q"))
    assert checked("train.txt", "model", "-C", 1, "--tol", 1e-6)["ok"]
    assert not checked("train.txt", "model", "-C", 2, "--tol", 1e-6)["ok"]


@pytest.mark.parametrize("labels", LABELS[1:3])
@pytest.mark.parametrize("bias", ["", "-B 0", "-B 0.5"])
@pytest.mark.parametrize("solver", [1, 2, 3, 5])
def test_a_liblinear_model(solver, bias, labels):
    liblinear(f"-s {solver} {bias} -c 0.05 -e 1e-10", labels)
    assert checked("train.txt", "model", "-C", 0.05)["ok"]
    assert not checked("train.txt", "model", "-C", 0.08)["ok"]


@pytest.mark.parametrize("solver", [2, 5])
def test_liblinears_free_bias(solver):
    liblinear(f"-s {solver} -B 1 -R -e 1e-10")
    assert checked("train.txt", "model", "-C", 1, "--free-bias")["ok"]
    assert not checked("train.txt", "model", "-C", 1)["ok"]


@pytest.mark.parametrize(("train", "options"), [(libsvm, "-t 0"), (liblinear, "-s 2")])
def test_class_weights(train, options):
    train(f"{options} -w-1 3 -e 1e-10")
    arguments = ("data.csv", "model", "-C", 1, "--tol", 1e-6)
    assert checked(*arguments, "--class-weight", "-1=3")["ok"]
    assert not checked(*arguments)["ok"]
    assert "LABEL=WEIGHT" in refusal(*arguments, "--class-weight", "3")


def test_a_model_against_another_problem():
    liblinear("-s 2 -B 1 -e 1e-10")
    assert "LinearSVC's default" in checked("data.csv", "model", "-f", "soft")["diagnosis"]
    assert "give -f" in refusal("data.csv", "model", "-C", 1, "--no-offset")


def test_a_model_whose_labels_are_not_the_datas():
    libsvm("-t 0 -e 1e-10", np.where(SIGNS > 0, 7, 5))
    assert "--positive" in refusal("data.csv", "model", "-C", 1)
    assert checked("data.csv", "model", "-C", 1, "--positive", 1, "--tol", 1e-6)["ok"]


@pytest.mark.parametrize(
    ("train", "options", "edit", "words"),
    [
        (libsvm, "-s 3", str, "epsilon_svr"),
        (libsvm, "-t 3", str, "not convex"),
        (libsvm, "-t 0", lambda text: text[: text.rindex("\n", 0, -2)], "header promises"),
        (libsvm, "-t 0", lambda text: text[:50], "cut short"),
        (libsvm, "-t 0", lambda text: text.replace(" 2:", " 2;", 1), "line 9"),
        (libsvm, "-t 0", lambda text: text.replace(" 3:", " 9:", 1), "9 features"),
        (
            libsvm,
            "-t 0",
            lambda text: text.replace("nr_class 2", "nr_class 3"),
            "2 values of label in place of 3",
        ),
        (liblinear, "-s 0", str, "L2R_LR"),
        (liblinear, "-s 2", lambda text: text + "nan\n", "finite number"),
        (
            liblinear,
            "-s 2",
            lambda text: text.replace("feature 3", "feature 4") + "1",
            "4 features",
        ),
    ],
)
def test_a_model_that_cannot_be_judged(tmp_path, train, options, edit, words):
    train(options)
    (tmp_path / "model").write_text(edit((tmp_path / "model").read_text()))
    assert words in refusal("train.txt", "model", "-C", 1)


def test_what_a_model_file_lacks_is_asked_for():
    libsvm("-t 0 -c 0.25", rows=2 * X)
    assert "largest α is 0.25" in refusal("train.txt", "model")
    assert "scaled as they were" in refusal("data.csv", "model", "-C", 0.25)
    assert "the data comes first" in refusal("model", "train.txt")


def test_a_saved_model_is_checked_from_the_data():
    pair = ("--classes", "versicolor", "virginica", "--positive", "versicolor")
    run("solve", "iris", *pair, "-C", 3, "--standardize", "--save", "model")
    assert checked("iris", "model")["ok"]
    assert not checked("iris", "model", "-f", "soft", "-C", 1)["ok"]
    run("solve", "iris", "--positive", "virginica", "--balanced", "--save", "model")
    assert checked("iris", "model")["ok"]
    assert checked("iris", "model", "--class-weight", "virginica=1/2")["verdict"] == "cannot tell"
    assert checked("iris", "model", "--balanced")["ok"]


def test_a_saved_model_with_a_kernel_or_another_formulation():
    for problem in (("-f", "soft-dual", "--kernel", "rbf"), ("-f", "squared-hinge")):
        run("solve", "data.csv", *problem, "--save", "model")
        assert checked("data.csv", "model")["ok"]
        assert not checked("data.csv", "model", *problem, "-C", 2)["ok"]


def test_a_table_of_candidates(tmp_path):
    flipped = ",".join(f"{-float(each)}" for each in ROUNDED.split(","))
    rows = [f"a\x1b,{ROUNDED}", f"b,{flipped}", "c,1,oops,1,1", "d,1,1,1,", f"e,{ROUNDED}"]
    (tmp_path / "all.csv").write_text("\n".join(["name,theta1,theta2,theta3,theta0", *rows]))
    table = checked("data.csv", "all.csv", "--decimals", 2)["table"]
    assert [row["ok"] for row in table] == [True, False, False, False, True]
    assert "sign flipped" in table[1]["diagnosis"]
    assert "'oops'" in table[2]["diagnosis"]
    assert "'theta0' is empty" in table[3]["diagnosis"]
    printed = run("check", "data.csv", "all.csv").stdout
    assert "0 of 5 are optimal" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    "header", ["", "θ₁,θ₂,θ₃,θ₀", "w0,w1,w2,b", "p,q,r,Intercept", "theta_0,theta_1,theta_2,bias"]
)
def test_the_names_of_the_columns(tmp_path, header):
    (tmp_path / "one.csv").write_text(f"{header}\n{ROUNDED}\n", encoding="utf-8")
    assert checked("data.csv", "one.csv", "--decimals", 2)["by_decimals"]


def test_multipliers_in_a_table():
    header = ",".join(f"alpha{row + 1}" for row in range(50))
    rows = [BEST.alpha, BEST.alpha * 0.99]
    np.savetxt("alpha.csv", rows, delimiter=",", header=header, comments="")
    assert [row["ok"] for row in checked("data.csv", "alpha.csv")["table"]] == [True, False]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("x.csv", "one,two\n1,2\n", "name those of an answer"),
        ("x.csv", "theta0,theta1,theta2\n1,2,3\n", "theta needs 3 columns and has 2"),
        ("x.csv", "1,2\n", "4 for θ and then θ₀"),
        ("x.csv", "", "empty"),
        ("x.npy", "junk", "no array of numbers"),
        ("x.sol", "alpha1 0.5\n", "no variable of this problem"),
    ],
)
def test_an_answer_that_cannot_be_read(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    assert words in refusal("data.csv", name)


THREE = np.where(SIGNS > 0, 7, np.where(X[:, 1] > 0, 2, 5))


@pytest.mark.parametrize(
    ("train", "options"), [(libsvm, "-t 0"), (libsvm, "-t 2"), (liblinear, "-s 2 -B 1")]
)
def test_a_model_of_three_classes_is_judged_part_by_part(train, options):
    train(f"{options} -c 0.5 -w5 2 -e 1e-10", THREE)
    arguments = "train.txt", "model", "-C", 0.5, "--tol", 1e-6
    found = checked(*arguments, "--class-weight", "5=2")
    assert (found["ok"], len(found["parts"])) == (True, 3)
    unweighted = checked(*arguments)["parts"]
    assert all(part["ok"] == ("5" not in name) for name, part in unweighted.items())
    assert "labels are 2.0, 5.0, 7.0" in refusal("data.csv", "model", "-C", 0.5)


@pytest.mark.parametrize("labels", [SIGNS, THREE])
def test_a_nu_model(labels):
    libsvm("-s 1 -n 0.4 -t 2 -e 1e-10", labels)
    assert "--set nu=" in refusal("train.txt", "model")
    assert "give -f" in refusal("train.txt", "model", "--set", "nu=0.4", "-C", 2)
    assert checked("train.txt", "model", "--set", "nu=0.4", "--tol", 1e-6)["ok"]
    assert not checked("train.txt", "model", "--set", "nu=0.3", "--tol", 1e-6)["ok"]


def test_a_precomputed_kernel_of_three_classes():
    svmutil = pytest.importorskip("libsvm.svmutil")
    dump_svmlight_file(np.c_[np.arange(1, 51), X @ X.T], THREE, "train.txt")
    problem = svmutil.svm_problem(*svmutil.svm_read_problem("train.txt"), isKernel=True)
    svmutil.svm_save_model("model", svmutil.svm_train(problem, "-t 4 -e 1e-10 -q"))
    assert checked("train.txt", "model", "-C", 1, "--tol", 1e-5)["ok"]
