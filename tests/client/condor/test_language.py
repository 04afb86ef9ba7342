"""HTCondor's submit language, and what a job's description becomes."""

import codecs
import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rai_client.condor.errors import Mistake
from rai_client.condor.parse.expressions import value_of
from rai_client.condor.parse.submit_file import read_cluster
from rai_client.condor.translate.destinations import destinations_of
from rai_client.condor.translate.environment import environment_of
from rai_client.condor.translate.group_member import member_for, refuse_the_impossible
from rai_client.condor.translate.inputs import Inputs
from rai_client.condor.translate.machine_ad import matched
from rai_client.condor.translate.requirements import needs_of
from rai_client.errors import Failure
from rai_shared.spec import read_spec
from tests.harness.forks import RAI

LIMITS = {"max_disk": 1 << 30, "network": True}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cluster(text, *definitions):
    Path("job.sub").write_bytes(text if isinstance(text, bytes) else text.encode(errors="replace"))
    return read_cluster("job.sub", 7, definitions)


def job(text):
    return cluster(f"{text}\nqueue").jobs[0]


def lines(text):
    return [" ".join(each.arguments) for each in cluster(text).jobs]


def member(text):
    refuse_the_impossible(described := job(text))
    Path("drafts").mkdir(exist_ok=True)
    return member_for(described := matched(described), destinations_of(described), Inputs(None, 9, "drafts"), LIMITS)


@pytest.mark.parametrize(
    ("text", "expanded"),
    {
        "$(JobId) $(CLUSTER) $(later) $(none:a$(i)) $(empty:b) $(v$(i))": "7.0 7 yes a1 b one",
        "$(DOLLAR)(f) $HOME $$(Name) $$([1+$(i)])": "$(f) $HOME $$(Name) $$([1+1])",
        "$(date +%s) $sum(i)": "$(date +%s) $sum(i)",
        "$Fn(f) $Fx(f) $Fxb(f) $Fnx(f) $Fp(f) $Fpb(f) $Fd(f) $Fdb(f)": "x.tar .gz gz x.tar.gz d/e/ d/e e/ e",
        "$Fdd(f) $Fdnx(f) $Fqan(f) $Fw(f) $Fn(a/b.c)": r"d/e/ e/x.tar.gz 'x.tar' d\e\x.tar.gz b",
        "$BASENAME(f) $BASENAME(f,.tar.gz) $DIRNAME(f)": "x.tar.gz x d/e/",
        "$(sum) $INT(sum) $INT(sum,%03d) $INT($(i)*-7/2) $REAL(sum,%.2f) $EVAL(sum)": "1+2 3 003 -3 3.00 3",
        "$SUBSTR(f,4) $SUBSTR(f,-2) $SUBSTR(f,i,2) $SUBSTR(f,4,-3)": "x.tar.gz gz /e x.tar",
        "$CHOICE(i,list) $CHOICE(2,x,y,z) $RANDOM_CHOICE(q,q) $RANDOM_INTEGER(4,5,2)": "b z q 4",
        "$Fn(d/.rc)|$Fx(d/.rc)": ".rc|",
        "$ENV(SET) $ENV(UNSET:other) $ENV(UNSET) $STRING(call)": "set other UNDEFINED a1",
    }.items(),
)
def test_macros_and_their_functions(text, expanded, monkeypatch):
    monkeypatch.setenv("SET", "set")
    known = 'f = d/e/x.tar.gz\ni = 1\nsum = $(i)+2\nlist = a, b\nempty =\nv1 = one\ncall = strcat("a", $(i))'
    assert job(f"{known}\nshell = {text}\nlater = yes").arguments[1] == expanded


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "queue 2 in (a b)": ["a 0 0", "a 0 1", "b 1 0", "b 1 1"],
        "queue in [1:4:2] a, b, c, d, e": ["b 1 0", "d 3 0"],
        "n = 2\nQueue $(n) - 1": ["0 0"],
        "queue 0": [],
        "queue x,y from (\n1, 2 3\n# none\n\n4\n)": ["1 2 3 0 0", "4 1 0"],
        "queue x y from [1:] list": ["1 2 1 0"],
        "queue from table list": ["1 2 0 0"],
        "queue matching *.dat": ["a.dat 0 0", "b.dat/ 1 0"],
        "queue x matching files *.dat\nqueue y matching dirs (*.dat)": ["a.dat 0 0", "b.dat/ 0 0"],
        "queue matching [^b].dat": ["a.dat 0 0"],
        "step = 100\nItem = mine\nqueue 2 x in (a)": ["mine a 0 100"] * 2,
        "Item = mine\nqueue in (a)": ["a 0 0"],
        "queue arguments in (p \\\n q)": ["p", "q"],
    }.items(),
)
def test_every_form_of_queue(text, expected):
    Path("list").write_bytes(codecs.BOM_UTF8 + b"x,y\r\n\r\n1,2\r\n,\r\n")
    Path("a.dat").touch()
    Path("b.dat").mkdir()
    assert lines(f"arguments = $(Item) $(x:) $(y:) $(Row) $(Step)\n{text}") == expected


def test_conditions_blocks_includes_and_macros_that_extend_themselves():
    Path("more").write_text("a = $(a) included")
    text = """
        a = $(a:none)
        if defined nothing
            error : unreachable
        elif version >= 8.1
            if ! $(flag:false)
                include : more
            else
                a = wrong
            endif
        else
            a = wrong
        endif
        include ifexist : absent
        b @=end
            one
            two
        @end
        arguments = $(a) $(b) \\
            # passed over \\
            last # kept
        queue"""
    assert lines(text) == ["none included one two last # kept"]
    assert cluster(text, "a=given").jobs[0].arguments[0] == "given"


@pytest.mark.parametrize(
    ("text", "expanded"),
    {
        "a = x/y.txt\na = $Fnx(a)\na = $Fn(a).b": "y.b",
        "2d = 5\na = $(2d)": "5",
        "RequestMemory = 4\na = $(request_memory)": "4",
        "n = {10, 20}[$(Cluster) - 6] // the second\na = $INT(n)": "20",
        'n = join("-", split("a, b  c")[2], size({1, 2}), sum({1, 2}), split("d:e", ":"))\na = $STRING(n)': "c-2-3-d-e",
        "n = (1 << 4 | 7 & 3) + quantize(3, {2, 8}) /* 19 + 8 */ + random(1)\na = $INT(n)": "27",
        'n = member(1, {1, 2}) && stringListMember("a", "a,b") && time() > 0\na = $EVAL(n)': "true",
        "n = isUndefined({1, 2}[2]) && isUndefined({1, 2}[-1])\na = $EVAL(n)": "true",
    }.items(),
)
def test_rarer_names_and_expressions(text, expanded):
    assert job(f"{text}\narguments = $(a)").arguments == [expanded]


def test_both_syntaxes_of_arguments_and_environment():
    assert job(r"""arguments = 'a b' \"c""").arguments == ["'a", "b'", '"c']
    assert job('''arguments = "'a b' '' 'it''s' ""c"""''').arguments == ["a b", "", "it's", '"c"']
    assert job("env = A=1").environment == {"A": "1"}
    assert job("environment = A=1 B=2; C=").environment == {"A": "1 B=2", "C": ""}
    assert job('''environment = "A=1 B='x y'"''').environment == {"A": "1", "B": "x y"}


@pytest.mark.parametrize(
    ("text", "megabytes"),
    {
        "1.7GB": 1741,
        "100k": 1,
        "2 g": 2048,
        "8*1024": 8192,
        "512 * RequestCpus": 1024,
        "MY.Base + 1": 6,
        "ifThenElse(MemoryUsage =!= undefined, MemoryUsage * 2, 300)": 300,
        "max({MemoryUsage, 64})": 64,
        "TARGET.Memory": None,
    }.items(),
)
def test_units_and_arithmetic(text, megabytes):
    assert job(f"+Base = 5\nrequest_cpus = 2\nrequest_memory = {text}").memory_mb == megabytes


def test_an_expression_cannot_grow_without_bound():
    assert [value_of(text) for text in ("pow(9, 999)", "round(5, -9999999999)", 'pow("a", 9999999999)')] == [None] * 3
    doubling = "".join(f"+A{n + 1} = strcat(A{n}, A{n})\n" for n in range(20))
    assert job(f'+A0 = "x"\n{doubling}').attributes["A20"] is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_like_any_other(encoding):
    text = "Executable\t= run\nARGUMENTS = $(x) \\\n b\n\nqueue x from (\na\n)\n"
    assert cluster(text.replace("\n", "\r\n").encode(encoding)).jobs == cluster(text).jobs


def test_a_misspelt_key_an_undefined_macro_and_what_is_ignored_get_a_warning():
    read = cluster("num_retries = 2\noutput = $(Proc)\n+Site = $(p)\np = 1\nnotification = never\nrank = Mips\nqueue 2")
    assert read.warnings == [
        "$(Proc) is not defined, and so is empty",
        "job.sub, line 1: num_retries is no command, and no macro uses it; did you mean max_retries?",
    ]
    assert read.ignored == ["+Site", "rank"]
    assert "group nothing" in cluster('output = $(a)$(b)\nqueue a,b from ("x y",z)').warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "shell = x": "has no `queue`",
        "\nshell x\nqueue": "line 2: 'shell x' is neither",
        "request_memory = 2GB # why\nqueue": "line 1: request_memory: .* a comment needs a line of its own",
        'arguments = a "b"\nqueue': 'line 1: arguments: a " within',
        "if true\nqueue": "line 1: this `if` has no `endif`",
        "queue x from (\na": "never closed",
        "queue x from absent": "no file 'absent'",
        "queue x from touch ran |": "runs no command",
        "include command : touch ran": "runs no command",
        "include : job.sub": "10 deep",
        "queue 1000000000": "more than 100,000 jobs",
        "a = $(b)\nb = $(a)\nshell = $(a)\nqueue": "nest more than 32",
        "a = x\n" + "a = $(a)$(a)\n" * 30: "too much text",
        "".join(f"m{n} = $(m{n + 1})$(m{n + 1})\n" for n in range(20)) + "shell = $(m0)\nqueue": "too much text",
        f"request_cpus = {'(' * 200}1{')' * 200}\nqueue": "100 levels",
        "shell = $INT(1,%99999d)\nqueue": "not a format",
    }.items(),
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(Failure, match=message):
        cluster(text)
    assert not Path("ran").exists()


def test_a_dry_run_needs_no_profile_and_refuses_nothing_that_parses(tmp_path):
    Path("job.sub").write_text(
        "container_image = a.sif\ntransfer_input_files = osdf:///x\nlog = $(Cluster)\nqueue $(n)"
    )
    env = {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    printed = json.loads(subprocess.check_output([RAI, "condor", "submit", "--dry-run", "n=2", "job.sub"], env=env))
    assert (printed["count"], printed["jobs"][1]["log"], printed["jobs"][1]["image"]) == (2, "1", "a.sif")


def test_requests_and_requirements_become_a_spec():
    text = """
        docker_image = docker://debian:12
        request_memory = 1
        request_disk = 1
        request_gpus = 2
        gpus_minimum_memory = 15 GB
        require_gpus = Capability >= 7.5 && DriverVersion > 12
        requirements = (TARGET.Arch == "aarch64") && OpSys == "LINUX" && Pool =!= "far"
        docker_network_type = none"""
    spec = read_spec("job.sub", member(text)["spec"].encode())
    assert (spec.architecture, spec.memory, spec.disk, spec.network) == ("arm64", 32 << 20, 32 << 20, False)
    assert (spec.gpus, spec.gpu_generation, spec.gpu_memory) == (2, "turing", 15 << 30)
    assert needs_of(job(text)).unjudged == ("Pool", "DriverVersion")
    assert read_spec("job.sub", member("shell = true")["spec"].encode()).network


def test_what_the_machine_would_tell_is_filled_in():
    argv = member("shell = $$(Name) $$(Cpus) $$([ProcId + 1]) $$(Site:none) $$(DOLLARDOLLAR)")["program"]["argv"]
    assert argv == ["/bin/sh", "-c", "slot1@$(RAI_EXECUTOR) 1 1 none $$"]


def test_getenv_takes_patterns_and_never_passes_the_users_keys(monkeypatch):
    for name in ("RAI_SECRET_KEY", "MY_A", "MY_B"):
        monkeypatch.setenv(name, "x")
    watched = {"RAI_SECRET_KEY", "MY_A", "MY_B", "PATH"}
    passed = [watched & set(environment_of(job(f"getenv = {text}"))) for text in ("True", "my_*, !MY_B, PATH", "false")]
    assert passed == [{"MY_A", "MY_B"}, {"MY_A", "PATH"}, set()]


@pytest.mark.parametrize(
    ("text", "message"),
    {
        "container_image = ./a.sif": "a.sif is an Apptainer image",
        '+SingularityImage = "/cvmfs/a"': "Apptainer",
        "transfer_input_files = a, osdf:///b": "osdf:///b is a URL",
        'transfer_output_remaps = "a = s3://b"': "URL s3://b",
        "transfer_output_files = ../a": "outside the job's working folder",
        "universe = grid": "'grid' cannot run here",
        'requirements = OpSys == "WINDOWS"': "no machine here",
        "environment = A=$$(SOFTWARE)": "SOFTWARE. has no value",
        "initialdir = absent": "absent is not a folder",
        "shell =\nexecutable = absent": "no executable absent",
        "hold = true": "hold is not supported",
    }.items(),
)
def test_what_cannot_run_is_refused_by_name(text, message):
    with pytest.raises(Mistake, match=message):
        member(f"shell = true\n{text}")


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=most).map("".join)


FUNCTIONS = "|$|F|Fpdnxq|INT|REAL|STRING|EVAL|SUBSTR|CHOICE|RANDOM_CHOICE|RANDOM_INTEGER|ENV|BASENAME"
ATOMS = [
    *"ab012()[]{},:;=\"'\\$%#*/+-<!?. ",
    "&&",
    "==",
    "%d",
    "%s",
    "1e999",
    "GB",
    "pow(",
    "split(",
    "join(",
    "<<",
    "$(a)",
    "$(b)",
    "$(Item)",
]
VALUES = st.recursive(
    joined(ATOMS, 5),
    lambda inner: (
        st.builds("{}${}({},{})".format, inner, st.sampled_from(FUNCTIONS.split("|")), inner, inner)
        | st.builds("${}({})".format, st.sampled_from(FUNCTIONS.split("|")), inner)
    ),
    max_leaves=4,
)
STARTS = """a =|b =|+A =|a @=|@|arguments =|environment =|shell =|request_memory =|request_gpus =|requirements =
|require_gpus =|gpus_minimum_capability =|transfer_output_files =|transfer_output_remaps =|transfer_executable =|if|elif
|getenv =|if defined|else|endif|include :|queue|queue a in|queue 2 a,b from (|)|queue from table (|queue in [1:"""
LINES = st.builds("{} {}".format, st.sampled_from(STARTS.replace("\n", "").split("|")), VALUES)


@settings(max_examples=400)
@given(st.lists(LINES, max_size=4))
@example(["a = $(a)$(b)", "b = $F(a)", "shell = $(b)"])
def test_any_text_gives_jobs_or_a_message(lines):
    try:
        for each in cluster("\n".join([*lines, "queue"])).jobs[:3]:
            assert all(isinstance(word, str) for word in each.arguments)
            needs_of(each)
            destinations_of(matched(each))
    except (Failure, Mistake) as refusal:
        message = str(refusal)
    else:
        return
    assert 10 < len(message) < 1000
