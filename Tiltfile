# `tilt up` runs the lab, and rebuilds and restarts the manager on save. See docs/contributing.md.
# Nothing here uses Docker or the current kube context. For Cluster API's own Tiltfile, see tilt-provider.yaml.

version_settings(check_updates = False, constraint = ">=0.36.0")
analytics_settings(enable = False)
docker_prune_settings(disable = True)

config.define_string_list("manager-flag", usage = "A further flag for the manager, as in --manager-flag=-v=4")
manager_flags = config.parse().get("manager-flag", [])

lab = "bin/tilt/lab"
manager = "bin/tilt/manager"

# The lab writes this once it is up. A lab that is started again has other ports, so the manager follows it.
manager_args = ".lab/manager.args"

def go_build(program, package):
    return ["go", "build", "-buildvcs=false", "-o", program, package]

# Unlike a command, a probe runs wherever tilt was started.
def ready_when(*command):
    return probe(period_secs = 2, timeout_secs = 10, exec = exec_action(["env", "-C", os.getcwd()] + list(command)))

# As in the Makefile, so that both share one build cache.
go_env = {"CGO_ENABLED": "0"}

# It watches nothing, since a restart loses all that is in it.
local_resource(
    "lab",
    cmd = go_build(lab, "./e2e/lab/cmd/lab"),
    env = go_env,
    serve_cmd = [lab, "tilt", "serve"],
    serve_env = go_env,
    readiness_probe = ready_when("test", "-e", manager_args),
)

local_resource(
    "manifests",
    cmd = [lab, "tilt", "apply"],
    deps = ["config/crd", "config/rbac"],
    resource_deps = ["lab"],
)

# If the build fails, Tilt shows why and leaves the last manager running.
local_resource(
    "manager",
    cmd = go_build(manager, "."),
    env = go_env,
    deps = read_yaml("tilt-provider.yaml")["config"]["live_reload_deps"] + [manager_args],
    ignore = ["**/*_test.go", "**/testdata"],
    serve_cmd = [lab, "tilt", "manager", manager] + manager_flags,
    readiness_probe = ready_when(lab, "tilt", "probe"),
    resource_deps = ["lab"],
)
