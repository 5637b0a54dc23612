//! Confines this process with Landlock, which allows paths and cannot deny one. So a folder gets
//! only what all beneath it may have, and its other entries are allowed one by one.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use nix::libc::{O_NOFOLLOW, O_PATH};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::rules::{Access, Rules};

/// Before this, of Linux 6.2, a child could truncate any file.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V9;

pub fn can_confine() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(OLDEST)).is_ok()
}

/// As far as the kernel can. A confined process also cannot trace or read one outside, Postern included.
pub fn confine(rules: &Rules) -> Result<()> {
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(NEWEST))?.scope(Scope::from_all(NEWEST))?;
    let mut ruleset = ruleset.create()?;
    for (path, access) in &rules.0 {
        allow(&mut ruleset, rules, path, *access)?;
    }
    // This also sets `no_new_privs`, under which root does not get its capabilities back at `exec`.
    ruleset.restrict_self()?;
    if !capabilities(None)?.permitted.is_empty() {
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    }
    Ok(())
}

/// What cannot be opened or listed is left without a rule, and so stays closed.
fn allow(ruleset: &mut RulesetCreated, rules: &Rules, path: &Path, access: Access) -> Result<()> {
    let Ok(file) = File::options().read(true).custom_flags(O_PATH | O_NOFOLLOW).open(path) else { return Ok(()) };
    let kind = file.metadata()?.file_type();
    // What a link leads to has a rule of its own.
    if kind.is_symlink() {
        return Ok(());
    }
    let beneath = rules.0.range(path.to_owned()..).take_while(|(other, _)| other.starts_with(path));
    let common = beneath.map(|(_, access)| *access).fold(access, Access::min);
    let granted = if kind.is_dir() { rights(common) } else { rights(common) & AccessFs::from_file(NEWEST) };
    if !granted.is_empty() {
        ruleset.add_rule(PathBeneath::new(file, granted))?;
    }
    if common < access {
        let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for entry in entries.filter(|entry| !rules.0.contains_key(entry)) {
            allow(ruleset, rules, &entry, access)?;
        }
    }
    Ok(())
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Hidden => BitFlags::EMPTY,
        Access::Listed => AccessFs::ReadDir.into(),
        Access::ReadOnly => AccessFs::from_read(NEWEST) | AccessFs::ResolveUnix,
        Access::Full => AccessFs::from_all(NEWEST),
    }
}
