use super::super::definitions_file;
use super::super::installed::Installed;
use super::super::named::{self, CHECKED_TARGETS};
use super::super::names::tests::with_file;
use super::*;
use crate::backend::aqlprofile::chip::Chip;
use crate::model::counter::{Reading, Value};
use proptest::prelude::*;

fn formula(names: &Names, name: &str) -> Result<Formula> {
    let topology = Topology {
        chip: names.chip,
        compute_units: 304,
        simds_per_unit: 4,
        waves_per_unit: 32,
        wave_size: 64,
        engines: 32,
        arrays_per_engine: 1,
        dies: Some(8),
    };
    metric(names, name, &|| Ok(topology)).unwrap().map(|metric| metric.formula)
}

fn translated(target: &str, expression: &str) -> Result<String> {
    let file =
        [("X", expression), ("LEVEL", "SQ:5"), ("TWICE", "2*SQ_WAVES"), ("CU_NUM", "1"), ("LOOP", "X+1")];
    formula(&with_file(target, &file), "X").map(|formula| formula.to_string())
}

/// The formula's value when each counter has the value that `count` gives for its name.
fn value(formula: &Formula, count: impl Fn(&str) -> u64) -> f64 {
    formula.evaluate(|name| Some(Reading::exact(Value::Count(count(name)))), None).value().unwrap().as_f64()
}

#[test]
fn what_follows_from_sums_and_extremes_is_translated() {
    for (expression, expected) in [
        ("100*reduce(TCC_HIT,sum)/(TCC_HIT_sum+TCC_MISS_sum)", "100 * TCC_HIT / (TCC_HIT + TCC_MISS)"),
        ("reduce(TA_TA_BUSY, max)-reduce(GRBM_COUNT,min)", "TA_TA_BUSY_max - GRBM_COUNT_min"),
        ("(SQ_WAVES + TWICE) * 512 / SE_NUM", "(SQ_WAVES + 2 * SQ_WAVES) * 512 / 32"),
        ("SQ_WAVES/CU_NUM/MAX_WAVE_SIZE/simd_count*num_xcc", "SQ_WAVES / 304 / 64 / 1216 * 8"),
        (
            "reduce(TA_TA_BUSY,avr)+reduce(TCC_HIT,avr)+reduce(TWICE,avr)",
            "TA_TA_BUSY / 304 + TCC_HIT / 128 + 2 * SQ_WAVES / 32",
        ),
        (
            "reduce(accumulate(LEVEL, HIGH_RES),sum)/reduce(accumulate(LEVEL,LOW_RES),max)",
            "LEVEL_ACCUM / LEVEL_ACCUM_LOW_max",
        ),
        ("reduce(reduce(TCC_HIT,sum,[DIMENSION_XCC, DIMENSION_INSTANCE]),sum)", "TCC_HIT"),
        ("select(TCC_HIT+TCC_MISS,[DIMENSION_INSTANCE=[3]])", "{TCC_HIT[3]} + {TCC_MISS[3]}"),
        (
            "select(TCC_HIT/TCC_MISS, [DIMENSION_XCC=[1], DIMENSION_INSTANCE=[3]])",
            "{TCC_HIT[3]@1} / {TCC_MISS[3]@1}",
        ),
        ("select(TCC_HIT/reduce(TCC_HIT,sum),[DIMENSION_XCC=[0]])", "{TCC_HIT@0} / TCC_HIT"),
    ] {
        assert_eq!(translated("gfx942", expression).as_deref(), Ok(expected));
    }
    assert_eq!(translated("gfx90a", "SQ_WAVES/GRBM_COUNT").as_deref(), Ok("SQ_WAVES / GRBM_COUNT"));
}

#[test]
fn the_rest_is_refused_with_the_reason() {
    for (expression, reason) in [
        ("SQ_INSTS_VALU/SQ_WAVES", "'/' to each copy"),
        ("SQ_WAVES/GRBM_COUNT", "'/' to each copy"),
        ("SQ_WAVES+1", "'+' to each copy"),
        ("SQ_WAVES-TCC_HIT", "'-' to each copy"),
        ("1/SQ_WAVES", "'/' to each copy"),
        ("reduce(TCC_HIT+TCC_MISS,max)", "max of more than a plain counter"),
        ("reduce(TCC_HIT,max,[DIMENSION_XCC])", "only some dimensions"),
        ("reduce(reduce(TCC_HIT,sum,[DIMENSION_XCC]),avr)", "avr of more"),
        ("reduce(select(TCC_HIT,[DIMENSION_XCC=[0]]),avr)", "avr of more"),
        ("select(SQ_WAVES,[DIMENSION_SHADER_ENGINE=[0]])", "selects by DIMENSION_SHADER_ENGINE"),
        ("reduce(SQ_WAVES,median)", "'median'"),
        ("floor(SQ_WAVES)", "floor()"),
        ("SQ_WAVES*lds_size_in_kb", "needs lds_size_in_kb"),
        ("(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum)*64", "subtracts the reads"),
        ("LOOP", "depends on itself"),
        ("reduce(SQ_WAVES,sum", "needs ')'"),
        ("SQ_WAVES 2", "needs an operator"),
        (&"(".repeat(100_000), "256 parts"),
    ] {
        let refusal = translated("gfx942", expression).unwrap_err();
        assert!(refusal.message().contains(reason), "{refusal}");
    }
    assert!(translated("gfx1100", "reduce(GL2C_HIT,avr)").unwrap_err().message().contains("use the sum"));
}

#[test]
fn the_file_replaces_a_built_in_formula_unless_it_is_wrong_or_unusable() {
    let inputs = |target, expression| {
        formula(&with_file(target, &[("FETCH_SIZE", expression)]), "FETCH_SIZE").unwrap().inputs().len()
    };
    assert_eq!(inputs("gfx90a", "TCC_EA_RDREQ_sum/16"), 1);
    assert_eq!(inputs("gfx90a", "(TCC_EA_RDREQ_sum"), 2);
    assert_eq!(inputs("gfx942", "TCC_BUBBLE_sum/8"), 1);
    assert_eq!(inputs("gfx942", "TCC_EA0_RDREQ_sum/8"), 3);
    assert_eq!(inputs("gfx950", "TCC_EA0_RDREQ_sum/8"), 3);
    assert_eq!(inputs("gfx1201", "GL2C_EA_RDREQ_128B_sum/8"), 4);
}

#[test]
fn letter_case_decides_only_between_twins() {
    let names = with_file("gfx90a", &[("LdsBankConflict", "SQ_WAVES_sum")]);
    assert_eq!(formula(&names, "LdsBankConflict").unwrap().inputs(), ["SQ_WAVES"]);
    assert_eq!(formula(&names, "LDSBankConflict").unwrap().inputs()[0], "SQ_LDS_BANK_CONFLICT");
    assert_eq!(formula(&names, "fetch-size"), formula(&names, "FETCH_SIZE"));
}

#[test]
fn memory_traffic_is_the_bytes_of_the_requests() {
    // Each chip makes 1, 10, 100 and 1000 requests of its sizes, from the smallest up.
    let traffic = |target, name, counts: &[(&str, u64)]| {
        let count = |input: &str| counts.iter().find(|(ending, _)| input.ends_with(ending)).unwrap().1;
        value(&formula(&with_file(target, &[]), name).unwrap(), count) * 1024.0
    };
    let (reads, writes) = ([("RDREQ", 11), ("_32B", 1)], [("WRREQ", 11), ("_64B", 10)]);
    for (target, ports) in [("gfx900", 1.0), ("gfx906", 2.0), ("gfx908", 1.0), ("gfx90a", 1.0)] {
        assert_eq!(traffic(target, "FETCH_SIZE", &reads), 672.0 * ports);
        assert_eq!(traffic(target, "WRITE_SIZE", &writes), 672.0 * ports);
    }
    assert_eq!(traffic("gfx942", "FETCH_SIZE", &[("RDREQ", 111), ("_32B", 1), ("BUBBLE", 100)]), 13_472.0);
    let sized = [("_32B", 1), ("_64B", 10), ("_128B", 100), ("_96B", 1000), ("_256B", 1000)];
    for (target, bytes) in [("gfx950", 13_472.0), ("gfx1030", 109_472.0), ("gfx1201", 269_472.0)] {
        assert_eq!(traffic(target, "FETCH_SIZE", &sized), bytes);
    }
    for target in ["gfx942", "gfx950", "gfx1030", "gfx1100"] {
        assert_eq!(traffic(target, "WRITE_SIZE", &writes), 672.0);
    }
}

/// What AMD's definitions lack in some releases. Each is a number from its headers or later definitions, or
/// a formula that it gives for a relative of the chip.
fn may_be_missing(target: &str, name: &str) -> bool {
    let is_vega = ["gfx900", "gfx906"].contains(&target);
    let is_derived = name.contains(char::is_lowercase) || name == "WRITE_SIZE" && target.starts_with("gfx12");
    is_derived || name == "GL2C_EA_RDREQ_256B" || (name == "SQ_WAVE_CYCLES" && is_vega)
}

#[test]
#[ignore = "needs the definitions of ROCm 7 or later, named by CLPMU_TEST_ROCM_DEFINITIONS"]
fn built_in_names_agree_with_rocm() {
    let file = std::env::var("CLPMU_TEST_ROCM_DEFINITIONS").unwrap();
    let (mut numbers, mut formulas, mut missing) = (0, 0, Vec::new());
    for &target in CHECKED_TARGETS {
        let chip = Chip::from_name(target).unwrap();
        let definitions = definitions_file::read(file.as_ref(), target).unwrap();
        let defined = |name: &str| definitions.iter().find(|definition| definition.name == name);
        let ours = with_file(target, &[]);
        let theirs = Names::with(target, Installed::of(chip, definitions.clone()).into()).unwrap();
        // Every counter of the file leads to its own numbers, whether or not it is also built in.
        for definition in definitions.iter().filter(|definition| definition.expression.is_empty()) {
            let expected = format!("{}:{}", definition.block, definition.event);
            match theirs.parse(&definition.name) {
                Ok(selector) => {
                    assert_eq!(selector.spelled_by_number(), expected, "{target} {}", definition.name)
                }
                Err(reason) => assert!(
                    reason.message().contains("_ACCUM") || reason.message().contains("block"),
                    "{reason}"
                ),
            }
        }
        for (name, accumulation) in
            [("SQ_ACCUM_PREV", Accumulation::Coarse), ("SQ_ACCUM_PREV_HIRES", Accumulation::EveryCycle)]
        {
            if let Some((definition, event)) = defined(name).zip(chip.accumulator(accumulation)) {
                assert_eq!(definition.event, event.to_string(), "{target} {name}");
            }
        }
        let mut is_defined = |name: &str| {
            assert!(defined(name).is_some() || may_be_missing(target, name), "{target} {name}");
            missing.extend(defined(name).is_none().then(|| format!("{target} {name}")));
            defined(name).is_some()
        };
        numbers += ours.built_in.iter().filter(|named| is_defined(&named.name)).count();
        for derived in named::derived(chip).iter().filter(|derived| is_defined(&derived.name)) {
            if named::is_superseded(chip, &derived.name, &defined(&derived.name).unwrap().expression) {
                continue;
            }
            for seed in [3, 5, 7] {
                let count = |name: &str| {
                    name.bytes().fold(1, |sum, byte| (sum * seed + u64::from(byte)) % 99_991) + 1
                };
                let [ours, theirs] =
                    [&ours, &theirs].map(|names| value(&formula(names, &derived.name).unwrap(), count));
                assert!((ours - theirs).abs() <= 1e-9 * theirs.abs(), "{target} {}", derived.name);
            }
            formulas += 1;
        }
    }
    println!("{numbers} numbers and {formulas} formulas agree; the file lacks {}", missing.join(", "));
}

proptest! {
    #[test]
    fn whatever_is_translated_can_be_recorded(
        text in r"(SQ_WAVES|LEVEL|TWICE|LOOP|CU_NUM|reduce\(|accumulate\(|select\(|,sum\)|,max\)|,avr\)|,HIGH_RES\)|,\[DIMENSION_XCC=\[1\]\]\)|[-+*/()2.é ]){1,9}",
    ) {
        let names = with_file("gfx942", &[("X", &text), ("LEVEL", "SQ:5"), ("TWICE", "2*SQ_WAVES"), ("LOOP", "X")]);
        if let Some(formula) = formula(&names, "X").ok().filter(|formula| !formula.inputs().is_empty()) {
            prop_assert!(formula.inputs().iter().all(|input| names.parse(input).is_ok()));
            prop_assert_eq!(Formula::parse_any_length(&formula.to_string()), Ok(formula));
        }
    }
}
