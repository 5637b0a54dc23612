import dockerfile
import httpx2
import yaml
from helpers import DEPLOY, editor, output, wait_for, works

MANIFESTS = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all(output("kubectl", "kustomize", DEPLOY / "kubernetes"))
}
TEMPLATE = MANIFESTS["Deployment"]["spec"]["template"]
(POSTERN,) = TEMPLATE["spec"]["containers"]
PORTS = {port["name"]: port["containerPort"] for port in POSTERN["ports"]}


def passes(probe):
    get = POSTERN[probe]["httpGet"]
    url = f"http://127.0.0.1:{PORTS[get['port']]}{get['path']}"
    return httpx2.get(url, timeout=POSTERN[probe].get("timeoutSeconds", 1), trust_env=False).is_success


def test_the_manifests_agree_with_each_other_and_with_the_image():
    for selector in [
        MANIFESTS["Deployment"]["spec"]["selector"]["matchLabels"],
        MANIFESTS["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"],
        MANIFESTS["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"],
        MANIFESTS["Service"]["spec"]["selector"],
    ]:
        assert selector == TEMPLATE["metadata"]["labels"]
    assert TEMPLATE["spec"]["securityContext"]["runAsUser"] == dockerfile.UID
    assert set(dockerfile.VOLUMES) <= {mount["mountPath"] for mount in POSTERN["volumeMounts"]}


def test_a_pod_serves_and_a_database_outage_fails_only_its_readiness(postgres, container, compose):
    secret = compose["postern"]["environment"]
    for variable in POSTERN["env"]:
        value = variable.get("value") or secret[variable["valueFrom"]["secretKeyRef"]["key"]]
        container.env[variable["name"]] = value
    (settings,) = (mount["mountPath"] for mount in POSTERN["volumeMounts"] if mount["name"] == "settings")
    for name, text in MANIFESTS["ConfigMap"]["data"].items():
        container.path(f"{settings}/{name}").write_text(text)
    container.start()

    assert passes("startupProbe") and passes("readinessProbe")
    (port,) = MANIFESTS["Service"]["spec"]["ports"]
    with editor(f"http://127.0.0.1:{PORTS[port['targetPort']]}", container.token()) as client:
        assert works(client)
        issuer = client.get("/.well-known/oauth-authorization-server").json()["issuer"]
    assert issuer == f"https://{MANIFESTS['Ingress']['spec']['rules'][0]['host']}"

    postgres("stop")
    wait_for(lambda: not passes("readinessProbe"))
    assert passes("livenessProbe")
    postgres("start")
    wait_for(lambda: passes("readinessProbe"))
