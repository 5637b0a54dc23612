//! Wordings that mark a lesson.
//!
//! A list is patterns apart by white space, with `_` for a space: English first, as whole words in lower case, then
//! Chinese in Simplified characters. Gaps are bounded, which keeps a search linear.

use std::sync::LazyLock;

use regex::Regex;

use crate::util::text::pattern;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Cause,
    Condition,
    Advice,
    Behaviour,
    Choice,
    Trouble,
}

const CAUSE: [&str; 2] = [
    r"because since so therefore hence thus due_to caus(?:e|es|ed|ing) leads?_to results?_in otherwise or_else
    turn(?:s|ed)_out found_that noticed realised realized culprit which as_(?:a|the|it|they) comes?_from came_from
    means makes",
    "因为 由于 所以 因此 导致 造成 否则 不然 原因 根因 以免 于是 其实 原来 使得 引起 引发 触发 发现 定位到 结果 理由 才能 才会",
];
const CONDITION: [&str; 2] = [
    "if when whenever unless until once before after while without only even during as_soon_as although whether",
    "如果 若 一旦 只要 只有 只能 除非 即使 [^小暂同及]时 之前 之后 以上 低于 超过 超出 [^目之]前[先要] 后[才再会要] 就",
];
const ADVICE: [&str; 2] = [
    r"must should needs? ha(?:ve|s)_to requires? always never don't do_not avoid prefer workaround fix_is fixed_by
    (?:^|and_|so_|then_|or_)(?:use|set|pass|add|call|run|put|keep|pin|wrap|move|make|give|send|ask|check|copy|build
    |disable|enable|raise|lower|remove|delete|drop|clear|store|write|read|turn|switch|split|wait|treat|create|close
    |mount|quote|escape|convert|compare|sort|filter|install|export|import|declare|mark|take|hold|book|open|retry
    |look_up|prefix|append|replace|specify|register|reset|flush|sign|restart|load|return|limit|cap|batch|group|apply)",
    "要 必须 须 需 应该 应当 得先 改用 改成 改为 改走 换成 换用 设为 设成 设定 加上 即可 就好 才行 一律 务必 记得 避免 建议 别 勿 先 ^用 ^把 ^再 请 ^换",
];
const BEHAVIOUR: [&str; 2] = [
    r"silently defaults? cannot can't won't doesn't isn't aren't (?:does|is|are|did|was|were)_not never at_most every
    each twice ignore[sd] returns throws raises drops skips breaks broke fails blocks treats rejects resets caches
    keeps holds locks leaks overwrites strips expires takes counts gives loses hangs crashes truncates becomes
    depends_on [a-z]{2,12}[a-hj-rtv-z]s_(?:the|an?|as|its|their|all|no|one)",
    "[^例开周机晨]会 ^会 默认 预设 不能 无法 不支[持援] 不等于 不到 不上 不了 没用 失效 当成 当作 变成 取决于 不代表 仍 还是 忽略 最多 上限 每 只 被 自动 静默 悄悄",
];
const CHOICE: [&str; 2] = [
    "instead rather_than not but whereas versus vs chose chosen rejected beats trade-?off went_with opted",
    "而不是 而非 不是 但 却 而 反而 不采用 不用 放弃 取代 代替 取舍 选",
];

const TROUBLE: [&str; 2] = [
    r"fail(?:s|ed|ing)? crash\w* hangs? hung die[sd] killed broken? breaks stall\w* stuck freez\w+ deadlock\w* leak\w*
    los[te]s? miss(?:es|ed|ing) wrong stale empty empties blank garbled corrupt\w* duplicate[sd] twice doubl\w+
    slow\w* time[sd]?_out timeouts? overflow\w* exhaust\w+ reject\w+ refus\w+ denied drop(?:s|ped) truncat\w+ skip\w+
    overwr\w+ eras\w+ wipe[sd] drift\w* mismatch\w* conflict\w* collid\w+ invalid nothing gone panics? throws? threw
    blocks? blocked expire[sd] vanish\w+ disappear\w* silently unseen inflat\w+ spike[sd]? stops? stopped no_longer",
    "失败 失效 报错 出错 抛 崩 闪退 当机 宕 挂[掉起了] 卡[住死顿] 死[锁结] 阻塞 锁[住表] [泄外]漏 泄露 漏 丢 遗失 消失 乱 错[位误] 重复
    [超逾]时 溢[出位] 耗尽 [打塞占撑][满爆] 拒 退件 截断 覆[盖写][^率] 清空 冲突 不一致 [对连拿收看找读][不][上到] 慢 白屏 空白 断[线开] 过期
    不[生相走触执更准够足对同] 没有?(?:生效|反应) 暴[增涨] 飙 拖[垮慢] 绕过 跳过 误[判删差] 偏[移差] 少[收算] 多[收算付花扣]",
];

/// The parts of which a lesson is built. The more of them a text has, the likelier it teaches.
pub static STRUCTURE: LazyLock<[(Part, Regex); 6]> = LazyLock::new(|| {
    [
        (Part::Cause, CAUSE),
        (Part::Condition, CONDITION),
        (Part::Advice, ADVICE),
        (Part::Behaviour, BEHAVIOUR),
        (Part::Choice, CHOICE),
        (Part::Trouble, TROUBLE),
    ]
    .map(|(part, [english, chinese])| (part, any_of(english, chinese)))
});

/// What only a particular system has: code, flags, paths, identifiers and quantities. Letter case counts.
pub static ANCHOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"[`=$%@\[<]|(?:^| )--?[a-z]|[a-zA-Z][_./][a-zA-Z]{2}|[a-z][A-Z(]|[A-Z]{3}|\d",
        r"|(?-u:\b)(?:three|four|five|six|seven|eight|nine|ten|hundred|thousand)(?-u:\b)",
        r"|[两二三四五六七八九十百千][秒分小天周月年倍位个次字元]|\p{Han} ?[a-z]{3}"
    ))
});

pub fn any_of(english: &str, chinese: &str) -> Regex {
    // A line that starts with a bar carries on the group above it.
    let either = |list: &str| Vec::from_iter(list.split_whitespace()).join("|").replace("||", "|").replace('_', " ");
    let english = either(english).replace(r"\w", "[a-z0-9]");
    pattern(&format!(r"(?-u:\b)(?:{english})(?-u:\b)|{}", either(chinese)))
}
