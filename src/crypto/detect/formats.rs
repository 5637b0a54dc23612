//! Credentials that their issuers mark with a prefix or a shape.
//!
//! Lengths are lower bounds, since issuers lengthen their tokens and keep the prefix.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::Secret;
use crate::util::text::pattern;

/// `§` is a letter or a digit, `¤` is one of base64url, and `¶` a hexadecimal digit.
const FORMATS: &[(&str, &str)] = &[
    ("1Password token", "ops_eyJ[A-Za-z0-9+/_-]{40,}=*"),
    ("age key", "AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("Airtable token", r"pat§{14}\.¶{64}"),
    ("Alibaba Cloud key", "LTAI§{12,}"),
    ("Anthropic key", "sk-ant-¤{20,}"),
    ("Artifactory token", "AKCp§{60,}|cmVmdGtu§{50,}"),
    ("Atlassian token", "AT(?:ATT|CTT|BB)[A-Za-z0-9_=-]{28,}"),
    ("AWS access key", r"A(?:KI|SI|BI|CC)A[A-Z0-9]{16}\b"),
    ("AWS Bedrock key", "ABSK[A-Za-z0-9+/]{100,}=*"),
    ("Azure secret", "[A-Za-z0-9_.~]{3}[0-9]Q~[A-Za-z0-9_.~-]{31,}|§{52}JQQJ99§{26}"),
    ("Buildkite token", "bk(?:ua|ct|aa)_[A-Za-z0-9_.-]{39,}§"),
    ("CircleCI token", "CCIP(?:AT|RJ)_§{20,}_¶{40}"),
    ("crates.io token", r"cio§{32}\b"),
    ("Databricks token", "dapi¶{32}(?:-[0-9])?"),
    ("DigitalOcean token", "do[opr]_v1_¶{64}"),
    ("Discord webhook", r"discord(?:app)?\.com/api/webhooks/[0-9]+/¤{50,}"),
    ("Docker token", "dckr_[op]at_¤{24,}"),
    ("Doppler token", r"dp\.(?:pt|ct|sa|st|scim|audit)\.(?:¤{1,40}\.)?§{40,}"),
    ("Dropbox token", r"sl\.(?:u\.)?¤{120,}"),
    ("Dynatrace token", r"dt0[cs][0-9]{2}\.[A-Z0-9]{8,24}\.[A-Z0-9]{64}"),
    ("Facebook token", "EAA[A-Z]§{80,}"),
    ("Figma token", "figd_¤{36,}"),
    ("Fly.io token", "fo1_¤{40,}|fm[12][ar]?_[A-Za-z0-9+/]{80,}=*"),
    ("GitHub token", "gh[pousr]_§{30,}|github_pat_[A-Za-z0-9_]{40,}"),
    ("GitLab token", r"gl(?:pat|oas|dt|rt|rtr|cbt|ptt|ft|imt|agent|soat|ffct|wt)-¤{20,}(?:\.§+){0,2}|GR1348941¤{20,}"),
    ("Google API key", "AIza¤{35,}"),
    ("Google OAuth secret", r"GOCSPX-¤{24,}|ya29\.[A-Za-z0-9_.-]{30,}¤|1//0¤{40,}"),
    ("Grafana token", "glsa_§{32}_¶{8}|glc_[A-Za-z0-9+/]{32,}=*|eyJrIjoi§{50,}=*"),
    ("Groq key", "gsk_§{48,}"),
    ("HashiCorp token", r"hv[sbr]\.¤{24,}|§{14}\.atlasv1\.¤{60,}"),
    ("Heroku key", "HRKU-¤{36,}"),
    ("HubSpot token", "pat-(?:na|eu|ap)[0-9]-¶{8}-[0-9a-f-]{27}"),
    ("Hugging Face token", "hf_§{30,}"),
    ("JSON Web Token", r"eyJ¤{8,}\.ey¤{6,}\.¤{8,}"),
    ("LangSmith key", "lsv2_(?:pt|sk)_¶{32}_¶{10}"),
    ("Linear key", "lin_(?:api|oauth)_§{32,}"),
    ("Mailchimp key", r"¶{32}-us[0-9]{1,2}\b"),
    ("Mapbox token", r"sk\.eyJ¤{20,}\.¤{20,}"),
    ("Netlify token", "nfp_§{36,}"),
    ("New Relic key", "NRAK-[A-Z0-9]{27}|NRI[IQ]-¤{32}|§{36}NRAL"),
    ("Notion token", "ntn_§{40,}|secret_§{43}"),
    ("npm token", "npm_§{36,}"),
    ("NuGet key", r"oy2[a-z0-9]{43}\b"),
    ("OpenRouter key", "sk-or-v1-¶{64}"),
    ("OpenAI key", "sk-(?:proj|svcacct|admin)-¤{20,}|sk-§{32,}"),
    ("Perplexity key", "pplx-§{40,}"),
    ("PlanetScale token", "pscale_(?:tkn|pw|oauth)_¤{32,}"),
    ("Postern token", "ps[abctr]_¤{40,}"),
    ("Postman key", "PMAK-¶{24}-¶{34}"),
    ("Pulumi token", "pul-¶{40}"),
    ("PyPI token", "pypi-AgE¤{50,}"),
    ("Replicate token", "r8_§{37,}"),
    ("RubyGems key", "rubygems_¶{48}"),
    ("SendGrid key", r"SG\.¤{16,32}\.¤{32,}"),
    ("Sentry token", "sntry[su]_[A-Za-z0-9+/=_]{60,}"),
    ("Shopify token", "shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("Slack token", r"(?:xoxe\.)?xox[abcdeoprs]-[0-9][A-Za-z0-9-]{10,}|xapp-[0-9]-[A-Za-z0-9-]{10,}"),
    ("Slack webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Z0-9/]{10,}/§{20,}"),
    ("SonarQube token", "sq[apu]_¶{40}"),
    ("Sourcegraph token", "sgp_(?:(?:¶{16}|local)_)?¶{40}"),
    ("Square token", "sq0(?:atp|csp)-¤{22,}"),
    ("Stripe key", "[sr]k_(?:live|test|org)_§{16,}|whsec_[A-Za-z0-9+/]{24,}=*"),
    ("Supabase key", "sbp_¶{40}|sb_secret_¤{24,}"),
    ("Tailscale key", "tskey-[a-z]+-§{6,}-§{20,}"),
    ("Telegram token", "[0-9]{8,11}:AA¤{32,}"),
    ("Twilio key", r"SK¶{32}\b"),
    ("xAI key", "xai-§{70,}"),
];
/// In one run of characters. Past so many the rest is one secret, since each search may read to the run's end.
const MAX_IN_RUN: usize = 16;

/// A token starts a word, or follows what is left of a colour code or of `%3D`.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?-u)(?:\A(?:[0-9]{{1,3}}m|[0-9A-F]{{2}})??|[_+/=.~:-])({})",
        Vec::from_iter(FORMATS.iter().map(|(_, format)| spelt(format))).join("|")
    ))
});
static EACH: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(FORMATS.iter().map(|(_, format)| format!(r"(?-u)\A(?:{})", spelt(format)))).unwrap_or_default()
});

fn spelt(format: &str) -> String {
    format.replace('§', "[A-Za-z0-9]").replace('¤', "[A-Za-z0-9_-]").replace('¶', "[0-9a-f]")
}

pub(super) fn find(text: &str, run: Range<usize>, found: &mut Vec<Secret>) {
    let tokens = Some(&text[run.clone()]).filter(|run| ANY.is_match(run)).into_iter();
    let tokens = tokens.flat_map(|run| ANY.captures_iter(run)).filter_map(|found| found.get(1));
    for (index, token) in tokens.take(MAX_IN_RUN + 1).enumerate() {
        let kind = EACH.matches(token.as_str()).iter().next().map_or("token", |format| FORMATS[format].0);
        let end = if index == MAX_IN_RUN { run.end } else { run.start + token.end() };
        // As manuals write one.
        let is_stand_in = token.as_str().bytes().rev().take(12).all(|byte| byte.eq_ignore_ascii_case(&b'x'));
        found.extend(
            (!is_stand_in || index == MAX_IN_RUN).then_some(Secret { range: run.start + token.start()..end, kind }),
        );
    }
}
