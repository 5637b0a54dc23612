//! A page or the API shows at once what was just changed through another replica.

use crate::cluster::Cluster;
use crate::db;
use crate::policy::Policies;
use crate::upstream::Upstreams;

pub async fn catch_up(cluster: &Cluster, policies: &Policies, upstreams: &Upstreams) -> db::Result<()> {
    cluster.catch_up(async { tokio::try_join!(policies.sync(), upstreams.sync()).map(drop) }).await
}
