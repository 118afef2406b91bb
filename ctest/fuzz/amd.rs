//! AMD's counter names, and ROCm's file of definitions with the expressions in it.

use crate::target::{Target, texts};
use clpmu::backend::Backend;
use clpmu::backend::aqlprofile::{AbsentGpu, definitions_file};
use clpmu::model::metric::Formula;
use std::sync::LazyLock;

const CHIP: &str = "gfx942";

/// The layout of ROCm 6, and that of ROCm 7.
const KEYED: &str = "# c\nLEVEL:\n  architectures:\n    gfx90a/gfx942: {block: SQ, event: 5}\n  description: 'a\n    b'\n\
                     HALF:\n  architectures:\n    gfx942:\n      expression: LEVEL/2\n";
const LISTED: &str = "rocprofiler-sdk:\n  counters:\n  - name: LEVEL\n    description: |\n      a\n    definitions:\n    \
                      - {architectures: [gfx942], block: SQ, event: 0x5}\n  - name: HALF\n    definitions:\n    \
                      - architectures:\n      - gfx942\n      expression: reduce(LEVEL,sum)/2\n";

/// The chip, where ROCm's file is `definitions`.
fn gpu_with(definitions: &[u8]) -> AbsentGpu {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("counter_defs.yaml"), definitions).unwrap();
    // SAFETY: the program has one thread.
    unsafe { std::env::set_var("ROCPROFILER_METRICS_PATH", folder.path()) };
    let gpu = AbsentGpu::new(CHIP).unwrap();
    // The file is read on first use, which must come before the folder goes.
    gpu.conditions();
    gpu
}

/// The formula of the metric `name`, if it can be had. It can then be counted and recorded.
fn formula_of(gpu: &AbsentGpu, name: &str) -> Option<Formula> {
    let formula = gpu.metric(name)?.ok()?.formula;
    if !formula.inputs().is_empty() {
        assert_eq!(Formula::parse_any_length(&formula.to_string()).as_ref(), Ok(&formula));
    }
    formula.inputs().iter().for_each(|input| _ = gpu.find(input).unwrap());
    Some(formula)
}

pub const DEFINITIONS: Target = Target {
    name: "amd_definitions",
    check: definitions,
    seeds: || texts(&[KEYED, LISTED]),
    words: ": |- |\n  |[|]|{|}|,|#|&a |*a|? |>|!!str |\n---\n|name|description|definitions|architectures|block|event|\
            expression|gfx942|/|SQ|TCC|SQ_WAVES|LEVEL|HALF|_sum",
    quick_runs: 600,
};

fn definitions(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).replace('\r', "");
    let outcome = definitions_file::parse(&text, CHIP);
    assert_eq!(definitions_file::parse(&text.replace('\n', "\r\n"), CHIP).ok(), outcome.clone().ok());
    let definitions = match outcome {
        Ok(definitions) => definitions,
        Err(cause) => {
            assert!(cause.starts_with("line ") || cause == "it defines no counter", "{cause}");
            return false;
        }
    };
    let gpu = gpu_with(text.as_bytes());
    gpu.find("SQ_WAVES").expect("the file has spoilt a built-in name");
    for definition in &definitions {
        assert!(!definition.name.is_empty() && !definition.description.contains('\n'));
        formula_of(&gpu, &definition.name);
    }
    !definitions.is_empty()
}

pub const EXPRESSIONS: Target = Target {
    name: "amd_expressions",
    check: expression,
    seeds: || {
        texts(&[
            "100 * reduce(LEVEL,sum) / (reduce(GRBM_GUI_ACTIVE, max) * CU_NUM) - .5",
            "reduce(select(TCC_HIT + TCC_MISS, [DIMENSION_XCC=[1], DIMENSION_INSTANCE=[3]]), sum, [DIMENSION_XCC])",
            "reduce(accumulate(LEVEL, HIGH_RES), avr) / HALF",
        ])
    },
    words: "+|-|*|/|(|)|[|]|,|=|1e308|reduce(|select(|accumulate(|,sum)|,min)|,avr)|,LOW_RES)|,NONE)|_sum|\
            SQ_WAVES|TCC_HIT|HALF|FETCH_SIZE|num_xcc|GIVEN|BRACKETED",
    quick_runs: 600,
};

fn expression(input: &[u8]) -> bool {
    let Some(text) = str::from_utf8(input).ok().filter(|text| !text.contains(char::is_control)) else {
        return false;
    };
    // A JSON string is a YAML string too.
    let defined = |name: &str, expression: &str| {
        format!("{name}: {{architectures: {{{CHIP}: {{expression: {}}}}}}}\n", serde_json::json!(expression))
    };
    let file = [KEYED, &defined("GIVEN", text), &defined("BRACKETED", &format!("( {text} )"))].concat();
    let gpu = gpu_with(file.as_bytes());
    assert!(formula_of(&gpu, "HALF").is_some(), "one definition has spoilt another");
    let Some(formula) = formula_of(&gpu, "GIVEN") else { return false };
    // One more pair of brackets changes nothing, unless it is one too many.
    match gpu.metric("BRACKETED").unwrap() {
        Ok(bracketed) => assert_eq!(bracketed.formula, formula),
        Err(reason) => assert!(reason.message().contains("more than"), "{reason}"),
    }
    true
}

pub const NAMES: Target = Target {
    name: "amd_names",
    check: name,
    seeds: || texts(&["tcc-hit-MAX[3]@0", "TCC[3]:0x11@2", "SQ:4", "level_accum_low", "SQ_WAVES_sum"]),
    words: "[|]|:|@|0x|_sum|_min|_ACCUM|_LOW|SQ|TCC|GRBM|[0]|HALF",
    quick_runs: 1500,
};

fn name(input: &[u8]) -> bool {
    static GPU: LazyLock<AbsentGpu> = LazyLock::new(|| gpu_with(KEYED.as_bytes()));
    let name = String::from_utf8_lossy(input);
    let Ok(counter) = GPU.find(&name) else { return false };
    for same in [counter.name.clone(), format!(" {name} ")] {
        assert_eq!(GPU.find(&same).as_ref(), Ok(&counter));
    }
    if let Some(id) = counter.id {
        assert_eq!(GPU.find_id(id).unwrap().id, Some(id));
    }
    true
}
