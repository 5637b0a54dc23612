//! What people call their columns. Each list has the likeliest first.

use unicode_normalization::UnicodeNormalization;

pub const TITLE: &str =
    "title name taskname task summary cardname subject 標題 标题 任務名稱 任务名称 任務 任务 名稱 名称";
pub const STATUS: &str = "status 狀態 状态 taskstatus 任務狀態 任务状态 state stage column list listname 階段 阶段";
pub const CREATED: &str =
    "createdtime created createdat createdon createddate datecreated 建立時間 建立日期 創建時間 创建时间 创建日期";
pub const EDITED: &str = "lasteditedtime lastedited edited updated updatedat lastupdated modified lastmodified \
                          上次編輯時間 最後編輯時間 上次编辑时间 最后编辑时间 更新時間 更新时间";
pub const PEOPLE: &str = "assignee assignees assign assignedto owner owners person people members createdby lasteditedby \
                          負責人 负责人 指派 指派給 指派给 成員 成员 建立者 创建者";
pub const TAGS: &str = "tags tag labels label 標籤 标签";
pub const TOTAL: &str = "total totals sum grandtotal 合計 合计 總計 总计";

/// Its place in the list, whatever its case, width, spaces, punctuation and emoji.
pub fn rank(list: &str, name: &str) -> Option<usize> {
    let key: String = name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    list.split(' ').position(|known| known == key)
}

pub fn has(list: &str, name: &str) -> bool {
    rank(list, name).is_some()
}

/// A name that Postern can keep: on one line, with no space at either end.
pub fn one_line(name: &str) -> String {
    name.replace(char::is_control, " ").trim().into()
}

/// Adds a number to a name that is taken.
pub fn unused(name: &str, taken: &mut std::collections::HashSet<String>) -> String {
    let numbered = (2..).map(|n| format!("{name} ({n})"));
    let mut choices = std::iter::once(name.to_owned()).chain(numbered);
    choices.find(|choice| taken.insert(crate::util::text::folded(choice))).unwrap_or_default()
}
