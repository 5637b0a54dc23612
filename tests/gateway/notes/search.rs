//! Keyword search, lists and relations.

use super::*;

#[tokio::test]
async fn keywords_rank_english_and_chinese_with_no_set_up_and_after_a_restart() {
    let (mut gateway, editor) = start("").await;
    let filler = "Nothing of note happened that day. ".repeat(20);
    for text in [
        "資料庫連線池在中午用盡了",
        "池塘邊連著一條線",
        &format!("{filler}We retried the ConnectionPool. {filler}"),
        "Retry pools, and retry again",
    ] {
        add(&editor, text).await;
    }
    for _ in 0..2 {
        assert_eq!(found(&editor, "連線池").await, json!([1, 2]));
        assert_eq!(found(&editor, "POOL retries").await, json!([4, 3]));
        assert_eq!(found(&editor, "\" OR * zebra").await, json!([]));
        gateway.kill().await;
        gateway.serve().await;
    }
    let answer = ask(&editor, "search_knowledge", json!({ "query": "connection", "limit": 1 })).await;
    let snippet = answer["results"][0]["snippet"].as_str().unwrap();
    assert!(snippet.contains("We retried the ConnectionPool.") && snippet.len() < 300, "{snippet}");
    assert_eq!([&answer["searches"], &answer["results"][0]["score"]], [&json!(["keyword"]), &json!(1.0)]);
}

#[tokio::test]
async fn a_list_has_twenty_to_a_page_and_narrows_by_tag_and_words() {
    let (_gateway, editor) = start("").await;
    for n in 1..=23 {
        let (content, tag) = (format!("{} {n}", ["Rose", "Tulip"][n % 2]), ["Red", "white", "white"][n % 3]);
        ask(&editor, "add_item", json!({ "content": content, "tags": [tag] })).await;
    }
    let list = async |arguments| {
        let page = ask(&editor, "list_notes", arguments).await;
        json!([each(&page["notes"], "id"), page["total"], page["has_more"]])
    };
    assert_eq!(list(json!({})).await, json!([Vec::from_iter((4..=23).rev()), 23, true]));
    assert_eq!(list(json!({ "page": 2 })).await, json!([[3, 2, 1], 23, false]));
    assert_eq!(list(json!({ "tag": "RED" })).await, json!([[21, 18, 15, 12, 9, 6, 3], 7, false]));
    assert_eq!(list(json!({ "tag": "red", "search": "roses" })).await, json!([[18, 12, 6], 3, false]));
}

#[tokio::test]
async fn notes_on_one_subject_are_related_and_others_are_not() {
    let (_gateway, editor) = start("").await;
    add(&editor, "Tulip bulbs rot in wet soil, so plant them on a slope.").await;
    add(&editor, "Plant tulip bulbs in sandy soil.").await;
    add(&editor, "The invoice is due in March, so pay it on a Friday.").await;
    let relations = ask(&editor, "get_relations", json!({ "noteId": 1 })).await["relations"].take();
    assert_eq!([each(&relations, "id"), each(&relations, "type")], [json!([2]), json!(["similar"])]);
    assert!((0.4..1.0).contains(&relations[0]["confidence"].as_f64().unwrap()));
}

#[tokio::test]
async fn each_language_is_found_by_its_words_and_not_by_one_character() {
    let (_gateway, editor) = start("").await;
    let texts = [
        ("การสำรองข้อมูลทำทุกคืนเวลาเที่ยงคืน", "สำรอง"),
        ("ການສຳຮອງຂໍ້ມູນເຮັດທຸກຄືນ", "ຂໍ້ມູນ"),
        ("ការបម្រុងទុកទិន្នន័យធ្វើរាល់យប់", "ទិន្នន័យ"),
        ("資料庫連線變慢了", "资料库"),
        ("这些咖啡袋放在仓库里", "倉庫"),
        ("Die Verbindungen zu den Häusern werden jede Nacht geschlossen.", "Haus"),
        ("Las reuniones se organizaron con todos los equipos de la empresa.", "organizar"),
        ("Nous avons redémarré les journaux du serveur pendant la nuit.", "journal"),
        ("Серверы перезапускаются после ошибки.", "ошибками"),
    ];
    for (text, _) in texts {
        add(&editor, text).await;
    }
    for ((_, query), id) in texts.into_iter().zip(1..) {
        assert_eq!(found(&editor, query).await, json!([id]), "{query}");
    }
    assert_eq!(json!([found(&editor, "袋鼠").await, found(&editor, "袋").await]), json!([[], [5]]));
}

#[tokio::test]
async fn results_have_a_count_and_further_pages() {
    let (_gateway, editor) = start("").await;
    for n in 1..=5 {
        add(&editor, &format!("Tulip bed {n}")).await;
    }
    for (page, ids, has_more) in [(1, json!([5, 4]), true), (3, json!([1]), false), (usize::MAX, json!([]), false)] {
        let found = ask(&editor, "search_knowledge", json!({ "query": "tulip", "limit": 2, "page": page })).await;
        assert_eq!(
            json!([each(&found["results"], "id"), found["count"], found["has_more"]]),
            json!([ids, 5, has_more])
        );
    }
}
