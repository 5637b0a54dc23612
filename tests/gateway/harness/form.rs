//! Sends a form as a browser would: with what the page has already put in it.

use regex::Regex;

use super::{Browser, Page};

impl Browser {
    /// Sends the page's first form for `action`. Each of `typed` replaces the controls of its name.
    pub async fn fill(&mut self, page: &Page, action: &str, typed: &[(&str, &str)]) -> Page {
        let mut forms = page.html.split("<form").skip(1).map(|form| form.split("</form>").next().unwrap());
        let target =
            |form: &&str| attribute(form.split('>').next().unwrap(), "action").unwrap_or(page.url.path().into());
        let form = forms.find(|form| form.contains(r#"method="post""#) && target(form) == action);
        let controls = controls(form.unwrap_or_else(|| panic!("no form for {action}: {}", page.html)));
        let kept = controls.iter().filter(|(name, _)| typed.iter().all(|(given, _)| given != name));
        let fields = Vec::from_iter(kept.map(|(name, value)| (&**name, &**value)).chain(typed.iter().copied()));
        self.send(super::http().post(page.url.join(action).unwrap()).form(&fields)).await
    }
}

fn controls(form: &str) -> Vec<(String, String)> {
    let control = Regex::new(r"(?s)<input([^>]*)>()|<select([^>]*)>(.*?)</select>|<textarea([^>]*)>(.*?)</textarea>");
    let value = |(whole, [tag, content]): (&str, [&str; 2])| {
        let is_tick = matches!(attribute(tag, "type").as_deref(), Some("checkbox" | "radio"));
        let value = match &whole[1..3] {
            "in" if is_tick && !tag.contains(" checked") => return None,
            "in" => attribute(tag, "value").unwrap_or_default(),
            "se" => chosen(content),
            _ => unescaped(content),
        };
        Some((attribute(tag, "name")?, value))
    };
    control.unwrap().captures_iter(form).map(|found| found.extract()).filter_map(value).collect()
}

fn chosen(select: &str) -> String {
    let options = Vec::from_iter(select.split("<option").skip(1).filter_map(|option| option.split_once('>')));
    let (tag, rest) = options.iter().find(|(tag, _)| tag.contains(" selected")).unwrap_or(&options[0]);
    attribute(tag, "value").unwrap_or_else(|| unescaped(rest.split('<').next().unwrap()))
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescaped(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

fn unescaped(html: &str) -> String {
    ['"', '\'', '<', '>', '&']
        .iter()
        .fold(html.into(), |text, c| text.replace(&format!("&#{};", *c as u8), &c.to_string()))
}
