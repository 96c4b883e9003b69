package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	tokensFile = "container_tokens"
	scriptFile = "launch_container.sh"
	shell      = "/bin/bash"
)

// prepare makes a container's folders and files.
func (m *manager) prepare(c *container, o *order) (*api.LaunchRequest, error) {
	dirs, err := m.openDirs()
	if err != nil {
		return nil, err
	}
	appID := c.id.Attempt.App
	work := filepath.Join(dirs[int(c.id.ID+int64(appID.Sequence))%len(dirs)], containersDir, c.id.String())
	logs, err := m.makeLogDir(c.id, o.user)
	if err != nil {
		return nil, err
	}
	script, err := launchScript(o.context)
	if err != nil {
		return nil, err
	}
	local := scratch{dirs: dirs}.each(appsDir, appID.String())
	for _, dir := range local {
		err = errors.Join(err, makeDir(dir, writableDir))
	}
	if err := errors.Join(err, makeDir(work, readableDir)); err != nil {
		return nil, err
	}
	err = errors.Join(
		writeFile(filepath.Join(work, tokensFile), o.context.GetTokens(), readableFile),
		writeFile(filepath.Join(work, scriptFile), script, readableFile),
		makeDir(filepath.Join(work, "tmp"), writableDir),
	)
	if err != nil {
		return nil, err
	}
	if err := m.localize(c, o, work); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(work, writableDir), c.wanted.Err()); err != nil {
		return nil, err
	}

	port := strconv.Itoa(int(m.info.Id.GetPort()))
	env := []string{"PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"), "HOME=" + work, "TMPDIR=" + filepath.Join(work, "tmp")}
	for _, v := range m.env.Config.Compute.GetEnv() {
		env = append(env, v.Name+"="+v.Value)
	}
	env = append(env,
		"CONTAINER_ID="+c.id.String(), "NM_HOST="+m.info.Id.GetHost(), "NM_PORT="+port, "NM_HTTP_PORT="+port,
		"LOCAL_DIRS="+strings.Join(local, ","), "LOG_DIRS="+logs, "USER="+o.user, "LOGNAME="+o.user, "HADOOP_USER_NAME="+o.user, "PWD="+work,
		"HADOOP_CONF_DIR="+m.scratch.first(confDir), "HADOOP_TOKEN_FILE_LOCATION="+filepath.Join(work, tokensFile),
	)
	if m.scratch.small {
		env = append(env, yarn.EnvSmall+"=1")
	}
	return &api.LaunchRequest{
		Id: c.id.String(), Command: []string{shell, scriptFile}, Env: env, Dir: work,
		Stdout: filepath.Join(logs, "stdout"), Stderr: filepath.Join(logs, "stderr"),
	}, nil
}

// localize links the container's resources into its working folder.
func (m *manager) localize(c *container, o *order, work string) error {
	resources := o.context.GetLocalResources()
	source := &storage{cluster: m.cluster, address: m.info.Id.GetHost(), order: o}
	defer source.close()
	paths := make([]string, len(resources))
	fetches, ctx := errgroup.WithContext(c.wanted)
	fetches.SetLimit(4)
	for i, r := range resources {
		fetches.Go(func() (err error) {
			if paths[i], err = m.cache.get(ctx, source, r.Value); err != nil {
				return fmt.Errorf("fetch %s: %w", r.Value.GetResource().GetFile(), err)
			}
			return nil
		})
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	root, err := os.OpenRoot(work)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, r := range resources {
		if err := makeParents(root, r.GetKey()); err != nil {
			return err
		}
		if err := root.Symlink(paths[i], r.GetKey()); err != nil {
			return err
		}
	}
	return nil
}

// launchScript writes what Hadoop's ContainerLaunch would. The values and the
// commands are shell text by YARN's contract: they hold variables and redirections.
func launchScript(launch *yarnpb.ContainerLaunchContextProto) ([]byte, error) {
	if len(launch.GetCommand()) == 0 {
		return nil, errors.New("it has no command")
	}
	values := strings.NewReplacer("<LOG_DIR>", "${LOG_DIRS}", "<CPS>", ":", "{{", "$", "}}", "", "<ADD_OPENS>", addOpens)
	var script []byte
	for _, v := range inOrderOfUse(launch.Environment, values) {
		if name := v.GetKey(); name == "" || strings.TrimFunc(name, isNameChar) != "" || name[0] <= '9' {
			return nil, fmt.Errorf("%q cannot be the name of an environment variable", name)
		}
		script = fmt.Appendf(script, "export %s=\"%s\"\n", v.GetKey(), values.Replace(v.GetValue()))
	}
	return fmt.Appendf(script, "exec %s -c \"%s\"\n", shell, values.Replace(strings.Join(launch.Command, " "))), nil
}

// addOpens is what Hadoop passes to JDK 17. The first flag makes JDK 8 skip the rest.
const addOpens = "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"

func isNameChar(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// inOrderOfUse puts each variable after those that its value mentions. Clients
// send them in the order of a hash table.
func inOrderOfUse(vars []*yarnpb.StringStringMapProto, values *strings.Replacer) []*yarnpb.StringStringMapProto {
	var ordered []*yarnpb.StringStringMapProto
	seen := make([]bool, len(vars))
	var visit func(int)
	visit = func(i int) {
		if i < 0 || seen[i] {
			return
		}
		seen[i] = true
		for _, rest := range strings.Split(values.Replace(vars[i].GetValue()), "$")[1:] {
			rest = strings.TrimPrefix(rest, "{")
			name := strings.TrimSuffix(rest, strings.TrimLeftFunc(rest, isNameChar))
			visit(slices.IndexFunc(vars, func(v *yarnpb.StringStringMapProto) bool { return v.GetKey() == name }))
		}
		ordered = append(ordered, vars[i])
	}
	for i := range vars {
		visit(i)
	}
	return ordered
}
