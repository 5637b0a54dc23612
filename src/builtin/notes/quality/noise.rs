//! Wordings that mark noise. The lists are written as in `cues`.

use std::sync::LazyLock;

use regex::Regex;

use super::cues::any_of;
use crate::util::text::pattern;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Noise {
    Narration,
    /// An edit. It may be the remedy, so its detail still counts.
    Change,
    Unresolved,
    Status,
    Version,
    Plan,
    Task,
    Platitude,
}

const NARRATION: [&str; 2] = [
    r"today yesterday this_(?:morning|afternoon|session|week) so_far (?:^|i_|we_)spent worked_on working_on
    (?:^|i_|we_|then_|and_|also_)(?:looked|went_through|opened|ran|reran|checked|tried|started|continued|reviewed
    |explored|investigated|waited|wrote|cleaned|renamed|refactored|updated|made|grepped|discussed|met|paired|talked
    |browsed|searched|tidied|attended|began|did|had|took|asked|pulled|cloned|edited) i_(?:read|was|am|have|\w+ed)
    still_(?:looking|investigating|working|waiting|debugging) in_progress (?:test|sample|dummy)_(?:entry|memory)
    please_ignore thanks thank_you let_me standup meeting (?:on|until|by)_(?:mon|tues|wednes|thurs|fri)day
    i'm i've
    ^\d\d?:\d\d waiting_(?:on|for) hand(?:over|off) not_yet taught_me learned_a_lot i_feel recap sync day_\d",
    r"今[天日早] 昨[天晚日] [上下]午 早上 刚[才刚] 本周 这周 目前 进度 接着 然后 随后 花了 还在 仍在 正在 暂时 尚未 请忽略 测试(?:资料|数据|一下)$ 谢谢 例会 站会 好的 我
    (?:看|查|试|跑|读|写|聊|等|做|改|开|动|排查|整理|讨论|执行|运行|进行|检查|更新|调整|删除|重构|重启|处理|研究|熟悉|梳理|浏览|参加)了 ^开始
    ^\d\d?:\d\d 还没 在等 交接 请假 会议 收获 感想 学到 这次 日报 周报 [记纪]录$",
];
const CHANGE: [&str; 2] = [
    r"(?:^|i_|we_|and_|also_|then_)(?:added|changed|removed|moved|created|replaced|deleted|fixed|switched|extracted
    |adjusted|converted|migrated|built|introduced|wired|configured|enabled|set_up|tweaked|reworded|documented)
    ^(?:[a-z]{2,12}[a-df-z]ed|got|put|left|sent|split|rewrote)_(?:the|an?|up|some|all|it|two|three|\d+|v\d)",
    "新增 添加 增加了 加[上入了] 补[上了] 移除 ^删掉 改名 重新?命名 搬到 移到 抽[出成] 建立了 创建了 修[复改正]了 微调
    [修去拿]掉 顺手 ^.{1,2}了. 清理了 ^[打串接补排发加建换][了好完]",
];
const UNRESOLVED: [&str; 2] = [
    r"not_sure no_luck no_idea unclear (?:could_not|couldn't|cannot|can't|unable_to)_(?:reproduce|find_the|figure)
    might_be (?:cause|reason)_(?:is_)?(?:still_)?unknown (?:is|are)_still_(?:missing|open|pending|to) for_some_reason
    (?:more|further)_investigation somehow went_away_(?:on|by) no_(?:conclusion|leads?)",
    "不[确清][定楚] 不知道?[为是怎] 原因[不未][明知] 没有?(?:头绪|结论|找到原因) [复重]现不了 无法[复重]现 还没[找查做写] 先放着 有待 自己[就又]?好了",
];
const STATUS: [&str; 2] = [
    r"(?:tests?|checks?|ci|builds?|suite|pipeline)_(?:\w+_){0,2}(?:pass|passe[sd]|passing|green|succeeded) merged
    deployed approved pushed committed shipped released verified rolled_out restarted successfully finished done
    completed? (?:is|are|all)_(?:green|healthy|fine|good|resolved|live|ready) looks?_(?:good|fine) works_now
    now_(?:it_)?works no_(?:errors|issues|problems|action|incidents|alerts) as_(?:expected|planned) lgtm signed_off
    confirmed closed_the works_again (?:went|rose|grew|up|down)_from (?:nothing|none)_(?:failed|broke) no_\w+_changes?
    back_to_(?:normal|baseline) published this_sprint no_\w+_needed on_track is_now uptime",
    "(?:测试|检查|验证|全部|全数|均|都|审核)[已都]?通过 已经?[将把在于]
    已经?(?:合并|部署|上线|发布|提交|推送|解决|修[复正好]|处理|关闭|恢复|更新|通知|验证|确认|送出|交付) 完成 完毕 [跑做]完 成功
    部署到 合并到 绿灯 全绿 正常$ 正常了 顺利 没有?(?:问题|报错|异常|错误) 无异常 符合(?:要求|预期)
    没有?(?:失败|发现|告警|影响) 一切 结案 可以用了 [写做弄修]好了 本[期月季] 来到 达到 不需要?(?:升级|处理) 验收",
];
const VERSION: [&str; 2] = [
    r"(?:is|are|at|on|running|printed|prints|shows|reports|returned|says)_(?:version_)?v?\d+\.\d+ up_to_date
    v?\d+\.\d+\.\d+$ versions$ (?:node|python3?|java|go|npm|\w+_-)[_-]{1,2}v(?:ersion)?
    matches_(?:the_)?(?:version|requirement) (?:is|are)_installed (?:bumped|upgraded) version_(?:is|check)
    (?:installed|current|latest)_versions?",
    r"版本(?:号|是|为|确认|检查) (?:是|为|输出|显示)_?[a-z]{0,6}\d+\.\d+ \d\.\d+\.\d+$ 版本盘点 装好 已安装 最新版 从_?v?\d[\d.]{1,12}_?升",
];
const PLAN: [&str; 2] = [
    r"next_(?:steps?|week|sprint|quarter|month|up|we|i) (?:i|we)(?:_will|'ll) ^will tomorrow plan(?:s|ning)?_to
    (?:'m|'re|am|are)_going_to todo to-do follow-?ups? (?:we|i|still)_need_to need_to_dig intend_to remaining roadmap
    eventually q[1-4]
    (?:we|i)_(?:could|might|want) maybe phase_(?:one|two|\d) ^need_to we_should proposal ideas? schedule_a later_this
    (?:plan|draft)_for",
    "下一步 接下来 明[天日] 后续 ^下周 下周[再会要一二三四五] 下个?(?:月|季|迭代|版本) 打算 计划 规划 预计 待办 继续 之后再 再观察 稍后 待确认 未来 有空
    第.阶段 ^准备 设想 构想 提案 考虑[把用将改] 也许 或许 将[会要] 排[入期]",
];
const TASK: [&str; 2] = [
    r"(?:user|they|he|she)_(?:asked|wants|wanted|requested) asked_(?:me|to|for) as_(?:requested|asked|described)
    ^task (?:task|goal|ticket|request|requirement|objective)_(?:is|was|asks|says) per_the implemented
    (?:users?|customers?|admins?)_(?:need|want|should|can_now) should_(?:show|display|support|allow)
    acceptance_criteria ^goal",
    "(?:用户|使用者|客户|产品|主管)(?:要求|希望|想要|让我|请我) [按依照]照?(?:要求|需求) ^任务$ (?:任务|需求|目标)[是为] 本次 实[现作]了
    [按依照]照?规格 需要(?:显示|支[持援]|提供|新增) 让(?:用户|使用者)(?:可以|能)",
];
const PLATITUDE: [&str; 2] = [
    r"best_practices? important importance essential crucial vital (?:is|are)_(?:key|critical) careful(?:ly)? good
    proper(?:ly)? appropriate(?:ly)? thorough(?:ly)? wisely maintainab\w+ readab\w+ scalable robust powerful matters
    clean_code edge_cases double-check long_run better easier quality meaningful regularly effective(?:ly)? great
    (?:improves?|enhances?|boosts?) keep_in_mind pay_attention mindful risky tricky premature helps? valuable
    saves?_(?:\w+_){0,3}time early_and_often as_(?:needed|possible) (?:keep|keeping)_(?:\w+_){1,2}(?:simple|small|short)
    \w+(?:ability|ibility) pillars? foundation cornerstone mindset culture journey all_(?:sorts|kinds) think_\w+
    (?:is|are|can_be)_(?:hard|subtle|difficult|useful|complex|dangerous) from_(?:day_one|the_start) descriptive
    (?:always|should)_(?:consider|think|strive) strive in_general generally fundamental principles? ^remember
    pays?_off worth leverage holistic seamless\w* comprehensive elegant wise sensible solid productiv\w+ teams",
    "最佳实[践务] 重要 关键[^字词] 关键$ 小心 谨慎 仔细 细心 耐心 充分 合理 适当 合适 良好 完善 妥善 可读性 可维护 [易好]于?(?:维护|扩展|理解)
    提[高升] 养成 习惯 品质 质量 强大 做好 尽量 尽早 及[早时] 持续 有助于 更好 各种 意想不到 注意 重视 清晰 简洁 健壮 有意义 多[做看加写] 基础$ 保持
    可..性 [稳弹活靠全]定?性 支柱 基石 根本$ 思[路维] 原则 心得 意识 文化 当心 留意 轻心 多[想问思沟] 很容易 就像 内聚 耦合 职责 优雅
    事半功倍 不可或缺 必不可少 因地制宜 权衡 全面 深入 不断 有效[地的] 高效 积极 主动 善用 学会 值得 [第从]一天 一开始就",
];

pub static NOISE: LazyLock<[(Noise, Regex); 8]> = LazyLock::new(|| {
    [
        (Noise::Task, TASK),
        (Noise::Unresolved, UNRESOLVED),
        (Noise::Plan, PLAN),
        (Noise::Version, VERSION),
        (Noise::Status, STATUS),
        (Noise::Narration, NARRATION),
        (Noise::Change, CHANGE),
        (Noise::Platitude, PLATITUDE),
    ]
    .map(|(noise, [english, chinese])| (noise, any_of(english, chinese)))
});

/// Matches a title that heads a record of work, where a lesson's would make a claim.
pub static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"(?:updates?|progress|status|notes|log|summary|overview|review|check|results?|numbers|report|cleanup|tweaks
        |changes|work|investigation|verification|setup|plan|tips|advice|thoughts|basics|done|finished|complete)$
        ^(?:implement|worked|working|investigating|exploring|reviewing|finished|completed|updated|added|checked)
        sprint part_(?:two|\d) (?:mon|tues|wednes|thurs|fri)day$",
        "(?:进度|进展|状态|[记纪]录|日志|总结|小结|简介|概览|检查|确认|结果|数据|报告|安排|规划|调整|更新|排查|调查|建议|须知|完成|情况)$
        ^(?:实[现作]|完成|清理|整理|新增|查看|确认|检查)",
    )
});

/// Matches a field that only holds its place.
pub static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\W*(?:lorem ipsum|(?:(?:todo|tbd|wip|n/?a|none|null|unknown|test|foo|bar|asdf|x{3,}|placeholder|\d",
        r"|fill in|later|待[补定填]充?|暂?无|同上|略|测试|占位)\W*)*$)"
    ))
});
