//! What people call their columns and properties, in the languages that Notion offers. Each list has the likeliest first.

use std::collections::HashMap;
use std::sync::OnceLock;

use unicode_normalization::UnicodeNormalization;

/// No more work is due. It names a column, a box that is ticked then, or a date that is filled then.
pub static FINISHED: Words = Words::new(
    "done complete completed finished closed shipped released resolved cancelled canceled archive archived duplicate \
     wontdo wontfix rejected fixed deployed merged published verified duecomplete completedat completedon completeddate completion completiondate datecompleted \
     doneat doneon closedat resolvedat resolutiondate canceledat \
     完成 已完成 完了 已結束 已结束 已取消 封存 已關閉 已关闭 已解决 已解決 已归档 完成日期 完成时间 完成時間 完了日 終了 解決済み 済 キャンセル \
     アーカイブ 완료 완료됨 완료일 해결됨 취소 취소됨 보관됨 terminé terminée terminés terminées terminéle fait fini achevé résolu fermé \
     annulé archivé erledigt erledigtam fertig fertiggestellt abgeschlossen geschlossen gelöst abgebrochen archiviert \
     hecho hecha listo lista completado completada terminado terminada finalizado finalizada resuelto resuelta cerrado \
     cerrada cancelado cancelada archivado feito feita concluído concluída itensconcluídos pronto resolvido fechado \
     encerrado arquivado fatto completato completata chiuso risolto annullato klaar gereed voltooid afgerond gedaan \
     opgelost geannuleerd færdig udført fuldført afsluttet ferdig fullført utført klar klart färdig slutförd avslutad \
     valmis tehty selesai xong hoànthành đãhoànthành hoàntất đãxong เสร็จ เสร็จแล้ว เสร็จสิ้น تم مكتمل منجز הושלם בוצע \
     готово выполнено gotowe zrobione tamamlandı",
);
pub static INBOX: Words = Words::new("inbox 收件匣 收件箱");
/// Cards are meant to wait here.
pub static WAITING: Words = Words::new(
    "inbox backlog icebox ideas someday later todo todos notstarted triage 待辦 待办 未開始 未开始 尚未開始 收件匣 收件箱 未着手 시작전 할일 \
     해야할일 àfaire pascommencé noncommencé nichtbegonnen zuerledigen offen sinempezar porhacer pendiente nãoiniciado \
     nãoiniciada afazer tarefaspendentes dafare noniniziato nietgestart tedoen ikkestartet ikkepåbegyndt ejpåbörjad \
     attgöra eialoitettu belumdimulai chưabắtđầu ยังไม่เริ่ม لميبدأ לאהתחיל",
);
pub static AT_WORK: Words = Words::new(
    "doing inprogress wip started now next review inreview testing blocked waiting pending onhold open 進行中 进行中 진행중 \
     encours inbearbeitung inarbeit encurso enprogreso emandamento emprogresso incorso bezig inuitvoering igang pågår \
     pågående käynnissä sedangberlangsung đangthựchiện กำลังดำเนินการ قيدالتنفيذ בתהליך",
);
/// Jira's, which tell whether a status of any name means finished.
pub static STATUS_CATEGORY: Words = Words::new(
    "statuscategory resolution resolución resolução catégoriedétat statuskategorie categoríadeestado categoriadostatus ステータスカテゴリ 상태범주 状态类别",
);
/// Parts of the name of a date that is a deadline.
pub static DEADLINE: Words = Words::new(
    "due deadline target 截止 到期 期限 交期 死線 期日 締切 締め切り 마감 기한 échéance butoir limite fällig frist vencimiento \
     vencimento prazo scadenza verval forfald forfall förfall eräpäivä määräaika tenggat jatuhtempo hạnchót đếnhạn \
     thờihạn ครบกำหนด กำหนดส่ง استحقاق الموعدالنهائي יעד",
);
/// Parts of the name of a date that records the past.
pub static RECORD: Words = Words::new(
    "creat edit updat modif start clos complet activity viewed resol cancel archiv triag chang cycle submit finished added last birth paid \
     建立 创建 創建 編輯 编辑 更新 開始 开始 完成 完了 作成 생성 편집 수정 업데이트 시작 완료 créé cread criad miseàjour dernier début \
     soumis erstell bearbeit aktualis geändert beginn erledigt actualiza atualiza última inicio resuel aggiorn gemaakt \
     bewerkt bijgewerkt oprettet opprettet skapad redig luotu luonti muokattu dibuat tạo chỉnhsửa สร้าง แก้ไข إنشاء تعديل נוצר יצירה",
);

pub static TITLE: Words = Words::new(
    "title name taskname cardname 標題 标题 名稱 名称 任務名稱 任务名称 名前 タイトル タスク名 이름 제목 작업이름 titre nom nomdelatâche titel \
     aufgabenname título nombre nombredelatarea nome nomedatarefa titolo naam navn namn nimi nama judul tên ชื่อ الاسم שם",
);
/// It holds the titles in some files, and a description or a relation in others.
pub static SUMMARY: Words = Words::new(
    "summary task subject 任務 任务 概要 摘要 要約 タスク 요약 작업 résumé tâche zusammenfassung aufgabe resumen tarea resumo tarefa \
     riepilogo samenvatting taak sammendrag sammanfattning yhteenveto",
);
/// Jira's.
pub static ISSUE_KEY: Words = Words::new(
    "issuekey clédeticket vorgangsschlüssel clavedeincidencia chavedaitem chavedoitem chavedoproblema 課題キー 이슈키 키 问题关键字",
);
/// It says something about a card, and does not name it.
pub static ATTRIBUTE: Words = Words::new(
    "id key no number type issuetype category team priority sprint projectkey parent 類型 类型 優先級 优先级 編號 编号 種類 優先度 유형 \
     우선순위 typ priorität priorité tipo prioridad prioridade",
);
/// It holds prose about a card.
pub static DESCRIPTION: Words = Words::new(
    "notes note description details comments comment remarks 備註 备注 說明 说明 描述 説明 メモ 설명 beschreibung notizen descripción descrição notas",
);
pub static STATUS: Words = Words::new(
    "sectioncolumn status 狀態 状态 ステータス 状態 상태 진행상태 statut état estado stato tila trạngthái สถานะ الحالة סטטוס статус \
     taskstatus 任務狀態 任务状态 state listname",
);
/// It holds the status in some files, and a place or a topic in others.
pub static SECTION: Words = Words::new("stage column list section 階段 阶段");
pub static CREATED: Words = Words::new(
    "createdtime created createdat createdon createddate datecreated 建立時間 建立日期 創建時間 创建时间 创建日期 作成日時 作成日 생성일시 생성일 \
     création datedecréation crééle erstellt erstelltam erstellungszeit creado creada fechadecreación criado criadoem \
     datadecriação creato aangemaakt oprettet opprettet skapad luotu dibuat",
);
pub static EDITED: Words = Words::new(
    "lasteditedtime lastedited edited updated updatedat lastupdated modified lastmodified lastactivitydate 上次編輯時間 \
     最後編輯時間 上次编辑时间 最后编辑时间 更新時間 更新时间 最終更新日時 更新日 최종편집일시 miseàjour dernièremodification aktualisiert \
     zuletztbearbeitet actualizada últimaedición atualizadoa atualizado últimaedição bijgewerkt",
);
pub static ARCHIVED: Words = Words::new("archived archivedat");
pub static PEOPLE: Words = Words::new(
    "assignee assignees assign assigned assignedto owner owners person people members createdby lasteditedby reporter creator \
     負責人 负责人 指派 指派給 指派给 成員 成员 建立者 创建者 担当者 담당자 responsable personneassignée verantwortlich verantwortlicher \
     bearbeiter personaasignada responsável assegnatario",
);
pub static TAGS: Words =
    Words::new("tags tag labels label 標籤 标签 タグ ラベル 태그 레이블 étiquettes stichwörter etiquetas etichette");
pub static TOTAL: Words =
    Words::new("total totals sum grandtotal 合計 合计 總計 总计 합계 summe gesamt totale totaal summa");

/// They match whatever their case, width, accents, spaces, punctuation and emoji.
pub struct Words {
    list: &'static str,
    places: OnceLock<HashMap<String, usize>>,
}

impl Words {
    pub const fn new(list: &'static str) -> Words {
        Words { list, places: OnceLock::new() }
    }

    fn places(&self) -> &HashMap<String, usize> {
        self.places.get_or_init(|| self.list.split(' ').map(key).zip(0..).collect())
    }

    /// Its place in the list.
    pub fn rank(&self, name: &str) -> Option<usize> {
        self.places().get(&key(name)).copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.rank(name).is_some()
    }

    /// Also as people number, qualify or pluralise a column: `3. Done`, `Done (Q1)`, `Concluídos`.
    pub fn has_stage(&self, name: &str) -> bool {
        let name = key(name.split(['(', '（']).next().unwrap_or_default());
        let name = name.trim_matches(|c: char| c.is_ascii_digit());
        [name, name.trim_end_matches('s')].iter().any(|name| self.places().contains_key(*name))
    }

    pub fn has_part_of(&self, name: &str) -> bool {
        let name = key(name);
        self.places().keys().any(|word| name.contains(word))
    }
}

pub fn key(name: &str) -> String {
    let without_accents = name.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c));
    without_accents.nfc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether it names a stage of work.
pub fn is_status(name: &str) -> bool {
    [&FINISHED, &WAITING, &AT_WORK].iter().any(|words| words.has_stage(name))
}
