//! A rule's `when`: a CEL expression over `args` and `user`.

mod paths;
mod prepare;
mod program;
mod reads;
mod spelling;
mod strict;
mod within;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use cel::{Env, Value};

use super::arguments::{Arguments, Parsed, fold, is_malformed};
use super::{Declared, Member};
use prepare::Found;
use program::Program;
use reads::Read;

const USER: &str = "user";
const LONGEST: usize = 1000;
/// The library parses and evaluates by recursion.
const DEEPEST: u16 = 24;
/// A chain such as `1+1+…` is as deep as it is long, and is measured only once it is parsed.
const PARSER_STACK: usize = 64 << 20;
/// A caller chooses how long its lists are, and must not be able to hold a core with them.
const MAX_VALUES_TO_LOOP_OVER: u64 = 10_000;
const MAX_STEPS: u64 = 100_000;
/// More than these are taken off the thread that other calls share.
const STEPS_WITHOUT_NOTICE: u64 = 100;

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // It fails only for a name that is declared twice. Without it, its functions are refused as unknown.
    let _ = env.add_extension(cel::extensions::strings);
    Arc::new(env)
});

/// Why a condition cannot be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unevaluable {
    #[error("an argument is missing or of another type")]
    Mismatch,
    #[error("it depends on an argument that the tool does not declare")]
    Undeclared,
    #[error("the text that it tests has a `..` segment")]
    DotDot,
    #[error("an argument that it reads has a lone surrogate or a number out of range")]
    Malformed,
    #[error("an argument's name differs from the rule's only in letter case")]
    LetterCase,
    #[error("a path has `//`, `.` or `..` in it, and the rule would decide otherwise without")]
    PathSpelling,
    #[error("the call names its {0} in another way than the rule does")]
    Spelling(&'static str),
    #[error("the arguments are too large or too deeply nested")]
    TooLarge,
}

pub struct Condition {
    program: Program,
    /// The same for arguments in lower case.
    caseless: Program,
    /// How deeply `all`, `exists` and their like are nested.
    loops: u32,
    /// The keys that it looks up, each beside its form without letter case.
    keys: Vec<(String, String)>,
    reads: BTreeSet<Read>,
    /// Its literals.
    texts: Vec<String>,
    pub reads_user: bool,
    /// Its value, if it looks at neither `args` nor `user`.
    constant: Option<bool>,
}

impl Condition {
    pub fn compile(source: &str) -> Result<Condition, String> {
        if source.chars().count() > LONGEST {
            return Err(format!("a condition has at most {LONGEST} characters"));
        }
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
        let compiled =
            std::thread::scope(|scope| thread.spawn_scoped(scope, || Condition::parse(source)).ok()?.join().ok());
        compiled.ok_or("the condition could not be compiled")?
    }

    fn parse(source: &str) -> Result<Condition, String> {
        let mut expression = LANGUAGE.parser().max_recursion_depth(DEEPEST).parse(source).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!(" at column {}: {}", error.pos.1, error.msg));
            format!("not a CEL condition{}", first.unwrap_or_default().replace('\n', " "))
        })?;
        let not_a_test = || "a condition must be true or false, such as args.repo == \"sandbox\"".to_owned();
        let (may_be_boolean, mut found) = (prepare::may_be_boolean(&expression), Found::default());
        let (mut lowered, mut caseless) = (expression.clone(), Found { is_caseless: true, ..Found::default() });
        let loops = found.prepare(&mut expression, &["args", USER], 0)?;
        caseless.prepare(&mut lowered, &["args", USER], 0)?;
        let (reads_user, is_constant) =
            (found.reads_user, !found.reads_user && !expression.references().has_variable("args"));
        let keys = found.keys.into_iter().map(|key| (fold(&key), key)).collect();
        let (reads, texts) = (reads::of(&expression), found.texts);
        let program = Program::new(expression, found.patterns, reads_user)?;
        let caseless = Program::new(lowered, caseless.patterns, reads_user)?;
        let condition = Condition { program, caseless, loops, keys, reads, texts, reads_user, constant: None };
        match condition.program.evaluate(&Member::default(), no_arguments()) {
            Ok(Value::Bool(value)) => Ok(Condition { constant: is_constant.then_some(value), ..condition }),
            Err(_) if !is_constant && may_be_boolean => Ok(condition),
            Err(error) if is_constant => Err(format!("the condition cannot be evaluated: {error}")),
            _ => Err(not_a_test()),
        }
    }

    /// The paths that it reads, in lower case, as in `properties.status`.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.reads.iter().map(|read| read.path.join(".").to_lowercase())
    }

    /// The arguments that it reads and the tool does not declare, as in `args.options.force`.
    pub fn undeclared(&self, declared: &Declared) -> BTreeSet<String> {
        let lacking = self.reads.iter().filter(|read| !declared.has(&read.path));
        lacking.map(|read| format!("args.{}", read.path.join("."))).collect()
    }

    pub fn holds(&self, member: &Member, arguments: &Arguments<'_>, declared: &Declared) -> Result<bool, Unevaluable> {
        if let Some(constant) = self.constant {
            return Ok(constant);
        }
        if self.reads_user && member.email.is_empty() {
            return Err(Unevaluable::Mismatch);
        }
        // It holds or fails whatever the arguments, so it also decides what is listed.
        if self.reads.is_empty() {
            return self.program.test(member, no_arguments());
        }
        let parsed @ Parsed { count, spellings, .. } = arguments.parsed().ok_or(Unevaluable::TooLarge)?;
        // Servers written in Go match keys in any case, and could take `Force` where we looked for `force`.
        let is_respelt = |(folded, key): &(String, String)| {
            spellings.get(folded).is_some_and(|seen| seen.iter().any(|seen| seen != key))
        };
        if self.keys.iter().any(is_respelt) {
            return Err(Unevaluable::LetterCase);
        }
        let steps = count.saturating_pow(self.loops);
        if steps > MAX_STEPS || self.loops > 0 && *count > MAX_VALUES_TO_LOOP_OVER {
            return Err(Unevaluable::TooLarge);
        }
        let decide = || self.holds_for(member, parsed, declared);
        if steps > STEPS_WITHOUT_NOTICE {
            tokio::task::block_in_place(decide)
        } else {
            arguments.without_stalling(decide)
        }
    }

    fn holds_for(
        &self,
        member: &Member,
        Parsed { value, has_malformed, .. }: &Parsed,
        declared: &Declared,
    ) -> Result<bool, Unevaluable> {
        if *has_malformed && self.reads.iter().any(|read| read.takes_value && read.finds(value, is_malformed)) {
            return Err(Unevaluable::Malformed);
        }
        let holds = self.agrees_on_plain_paths(member, value, self.program.test(member, value.clone())?)?;
        let Some(stripped) = declared.strip(value) else { return Ok(holds) };
        // The server may heed an undeclared argument or ignore it, so the result must be the same either way.
        // Of two, it may heed just one.
        let is_given = |read: &Read| read.finds(value, |_| true);
        let undeclared = self.reads.iter().filter(|read| !declared.has(&read.path) && is_given(read));
        let has_several = BTreeSet::from_iter(undeclared.map(|read| &read.path)).len() > 1;
        let may_use_alias = declared.has_aliases && !self.reads.iter().all(is_given);
        if has_several || may_use_alias || self.program.test(member, stripped) != Ok(holds) {
            Err(Unevaluable::Undeclared)
        } else {
            Ok(holds)
        }
    }
}

fn no_arguments() -> Value {
    HashMap::<String, Value>::new().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(source: &str, arguments: &str) -> Option<bool> {
        let ann = Member { email: "ann@example.com".into(), groups: vec!["ops".into()], ..Member::default() };
        Condition::compile(source).unwrap().holds(&ann, &Arguments::of(arguments), &Declared::default()).ok()
    }

    #[test]
    fn conditions_read_text_numbers_and_lists() {
        let arguments =
            r#"{"repo":"Sand\u0062ox","n":5,"x":2.5,"files":[{"path":"docs/a"}],"big":18446744073709551615}"#;
        for source in [
            r#"args.repo.lowerAscii() == "sandbox" && args.repo.matches("^S")"#,
            "args.n + 1 == 6 && args.n < 5.5 && args.x > 2 && args.n in [5.0] && args.big > 0",
            r#"args.files.all(f, f.path.startsWith("docs/")) && size(args.files) == 1"#,
            &format!("args.n{} == 25", " + 1".repeat(20)),
            r#"!has(args.force) && type(args["repo"]) == string"#,
        ] {
            assert_eq!(holds(source, arguments), Some(true), "{source}");
        }
        assert_eq!(holds("args.repo != null && 'repo' in args", r#"{"repo":null}"#), Some(false));
    }

    #[test]
    fn conditions_read_the_user() {
        let arguments = r#"{"path":"/home/ann@example.com/a","Email":1,"to":[{"name":"ann"}]}"#;
        for source in [
            "user.email.endsWith('@example.com') && 'ops' in user.groups",
            "within(args.path, '/home/' + user.email)",
            "args.to.all(user, user.name == 'ann')",
        ] {
            assert_eq!(holds(source, arguments), Some(true), "{source}");
        }
    }

    #[test]
    fn what_cannot_be_told_is_neither_true_nor_false() {
        let long = format!(r#"{{"repo":"x","n":{:?}}}"#, vec![1; 20_000]);
        assert_eq!(holds(r#"args.repo == "x""#, &long), Some(true));
        for (source, arguments) in [
            (r#"args.repo == "x""#, "{}"),
            ("args.n > 1", r#"{"n":"2"}"#),
            ("args.n == 7", r#"{"n":"7"}"#),
            ("args.force != true", r#"{"force":1}"#),
            ("args.repo in ['a', 'b']", r#"{"repo":["a"]}"#),
            ("7 in args.ids", r#"{"ids":[1,"7"]}"#),
            ("has(args.force) && args.force", r#"{"Force":true}"#),
            ("'force' in args", r#"{"FORCE":true}"#),
            ("args.n > 1", r#"{"n":1e999}"#),
            ("args.repo", r#"{"repo":"x"}"#),
            (r#"args.repo == "x""#, r#"{"repo":"x","REPO":"y"}"#),
            ("args.n.all(n, n == 1)", &long),
        ] {
            assert_eq!(holds(source, arguments), None, "{source}");
        }
    }

    #[test]
    fn mistakes_are_refused_by_name() {
        for (source, words) in [
            ("args.repo = 1", "not a CEL condition at column 11"),
            ("", "not a CEL condition"),
            ("repo == 1", "args.repo"),
            ("args.a.all(x, y)", "unknown name `y`"),
            ("args.repo.beginsWith('a')", "unknown function `beginsWith`"),
            ("length(args.repo) > 1", "unknown function `length`"),
            ("user.name == 'ann'", "`email` and `groups`"),
            ("within(args.path)", "within(args.path, "),
            ("'yes'", "true or false"),
            ("size(args.repo)", "true or false"),
            ("args.repo.matches('(')", "not a regular expression"),
            ("args.repo.matches(args.pattern)", "in quotes"),
            ("args.repo.startsWith()", "takes one"),
            ("1 / 0 == 1", "cannot be evaluated"),
            (&format!("{}true{}", "(".repeat(400), ")".repeat(400)), "not a CEL condition"),
            (&format!("args{}", ".a".repeat(490)), "limit"),
            (&format!("1{} > 0", "+1".repeat(490)), "limit"),
        ] {
            let error = Condition::compile(source).err().unwrap_or_default();
            assert!(error.contains(words), "{source:.40}: {error}");
        }
    }
}
