//! The committed headers are what cbindgen makes of the source.

use std::path::Path;

struct Header {
    file: &'static str,
    title: &'static str,
    /// Its `abi.rs` and `*_exports.rs` are the sources.
    folder: &'static str,
    system_includes: &'static [&'static str],
    includes: &'static [&'static str],
}

impl Header {
    fn generate(&self, root: &Path) -> String {
        let mut config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
        let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        config.header = Some(format!("/* {} SPDX-License-Identifier: MIT */", self.title));
        config.include_guard = Some(self.file.to_uppercase().replace('.', "_"));
        config.sys_includes = owned(self.system_includes);
        config.includes = owned(self.includes);
        let builder = cbindgen::Builder::new().with_config(config);
        let files = root.join(self.folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut sources: Vec<_> = files
            .filter(|path| path.ends_with("abi.rs") || path.to_string_lossy().ends_with("_exports.rs"))
            .collect();
        sources.sort();
        let builder = sources.iter().fold(builder, cbindgen::Builder::with_src);
        let mut text = Vec::new();
        builder.generate().unwrap().write(&mut text);
        String::from_utf8(text).unwrap()
    }

    fn assert_current(&self) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let (path, generated) = (root.join("include").join(self.file), self.generate(root));
        if std::env::var_os("CLPMU_UPDATE_HEADERS").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        let committed = std::fs::read_to_string(&path).unwrap();
        assert!(committed == generated, "{} is out of date; cbindgen.toml says how to write it", self.file);
    }
}

#[test]
fn native_header_is_current() {
    Header {
        file: "clpmu.h",
        title: "clpmu's native API. It needs no SDK.",
        folder: "src/api/native",
        system_includes: &["stddef.h", "stdint.h"],
        includes: &[],
    }
    .assert_current();
}

#[test]
fn opencl_header_is_current() {
    Header {
        file: "clpmu_cl.h",
        title: "AMD's counter extension for OpenCL, as clpmu serves it.",
        folder: "src/api/opencl",
        system_includes: &["CL/cl.h"],
        includes: &["clpmu.h"],
    }
    .assert_current();
}

#[test]
fn hsa_header_is_current() {
    Header {
        file: "clpmu_hsa.h",
        title: "The native API's part for HSA runtimes. It needs no SDK.",
        folder: "src/api/hsa",
        system_includes: &[],
        includes: &["clpmu.h"],
    }
    .assert_current();
}

#[test]
fn hsa_pmu_header_is_current() {
    Header {
        file: "clpmu_hsa_pmu.h",
        title: "The HsaPmu services table.",
        folder: "src/api/hsa_pmu",
        system_includes: &["stdbool.h"],
        includes: &["clpmu.h"],
    }
    .assert_current();
}
