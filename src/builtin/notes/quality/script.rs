//! One spelling for each word, so that the word lists need only one.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

/// Each Traditional character, then its Simplified form. Only those that the word lists use are here.
const PAIRS: &str = "
    丟丢 並并 乾干 亂乱 佈布 佔占 併并 來来 係系 俱具 個个 們们 備备 傢家 價价 儘尽 優优 內内 兩两 別别 刪删 則则
    剛刚 創创 劃划 動动 務务 協协 卻却 參参 員员 問问 啟启 單单 嗎吗 噹当 嚮向 嚴严 圍围 團团 埰采 執执 報报 場场
    塊块 壯壮 夠够 學学 實实 審审 寫写 將将 專专 對对 導导 幫帮 幹干 庫库 強强 彆别 彈弹 後后 從从 復复 態态 慣惯
    慮虑 憶忆 應应 戶户 拋抛 捨舍 掛挂 採采 換换 揮挥 搆构 撐撑 擇择 據据 擴扩 敗败 數数 斷断 於于 昇升 時时 暫暂
    曏向 會会 東东 棄弃 業业 極极 構构 標标 樣样 機机 檔档 檢检 檯台 權权 決决 沒没 沖冲 況况 洩泄 減减 測测 準准
    溝沟 滿满 漲涨 潔洁 潛潜 瀏浏 為为 無无 燈灯 狀状 獲获 現现 環环 產产 畢毕 異异 當当 發发 盡尽 監监 盤盘 睏困
    瞭了 確确 碼码 礎础 種种 積积 穩稳 穫获 筆笔 箇个 節节 範范 簡简 糰团 紀纪 約约 納纳 級级 細细 組组 結结 給给
    統统 經经 綠绿 維维 緒绪 線线 編编 緻致 總总 織织 繞绕 繫系 繼继 續续 纍累 纔才 罣挂 義义 習习 職职 臺台 與与
    著着 蓋盖 處处 號号 術术 衝冲 補补 裝装 裡里 製制 複复 覈核 見见 規规 視视 覺觉 覽览 觀观 觸触 計计 討讨 訓训
    記记 設设 許许 註注 証证 評评 詞词 試试 該该 誌志 認认 誤误 說说 調调 請请 論论 謝谢 謹谨 證证 識识 議议 護护
    讀读 變变 讓让 責责 資资 質质 賴赖 跤交 踐践 踰逾 軟软 較较 輕轻 輯辑 輸输 辦办 這这 連连 週周 進进 運运 過过
    達达 遠远 適适 選选 遺遗 還还 邊边 邏逻 釋释 釦扣 錄录 錯错 錶表 鍵键 鎖锁 長长 閃闪 閉闭 開开 間间 閱阅 關关
    陞升 隊队 階阶 際际 隨随 險险 隻只 雜杂 難难 靈灵 靜静 響响 項项 順顺 須须 預预 頓顿 頭头 題题 顯显 風风 颱台
    飆飙 養养 驗验 體体 髮发 鬚须 麵面 麼么 點点 齣出";

static SIMPLIFIED: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
    let pairs = PAIRS.split_whitespace().map(str::chars);
    pairs.filter_map(|mut pair| pair.next().zip(pair.next())).chain([('’', '\'')]).collect()
});

/// Keeps letter case, which tells an identifier from a word.
pub fn plain(text: &str) -> String {
    // Without `stream_safe`, a long run of accents would be sorted as a whole.
    text.stream_safe().nfkc().map(|c| SIMPLIFIED.get(&c).copied().unwrap_or(c)).collect()
}

pub fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}')
}
