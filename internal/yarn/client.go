package yarn

import (
	"context"
	"errors"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/hadoop/conf"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
)

// Client speaks ApplicationClientProtocol.
type Client struct{ rpc *rpc.Client }

// NewClient calls with the credentials' ResourceManager token. Without one it
// claims to be user, which only a cluster with simple authentication believes.
func NewClient(cluster conf.Client, credentials *token.Credentials, user string) (*Client, error) {
	config, err := managerConfig(cluster, ClientProtocol)
	if err != nil {
		return nil, err
	}
	config.User = user
	if t, ok := credentials.Find(token.KindRM, ""); ok {
		config.Token = &t
	}
	return &Client{rpc.NewClient(config)}, nil
}

func managerConfig(cluster conf.Client, protocol string) (rpc.ClientConfig, error) {
	if len(cluster.ResourceManagers) == 0 {
		return rpc.ClientConfig{}, errors.New("the cluster has no ResourceManager")
	}
	tls, err := TLS(cluster, api.ResourceManager)
	return rpc.ClientConfig{Addresses: cluster.ResourceManagers, Protocol: protocol, TLS: tls}, err
}

// Close ends the connection.
func (c *Client) Close() { c.rpc.Close() }

// NewApplication returns an id to submit under.
func (c *Client) NewApplication(ctx context.Context) (AppID, error) {
	r, err := call[yarnpb.GetNewApplicationResponseProto](ctx, c.rpc, "getNewApplication", &yarnpb.GetNewApplicationRequestProto{})
	return AppIDOf(r.GetApplicationId()), err
}

// Submit returns once the application is in the ResourceManagers' log.
func (c *Client) Submit(ctx context.Context, s *yarnpb.ApplicationSubmissionContextProto) error {
	_, err := call[yarnpb.SubmitApplicationResponseProto](ctx, c.rpc, "submitApplication",
		&yarnpb.SubmitApplicationRequestProto{ApplicationSubmissionContext: s})
	return err
}

// Report returns an application's report. Given the version of an earlier one,
// it first waits a few seconds for a change.
func (c *Client) Report(ctx context.Context, id AppID, known *uint64) (*yarnpb.ApplicationReportProto, error) {
	r, err := call[yarnpb.GetApplicationReportResponseProto](ctx, c.rpc, "getApplicationReport",
		&yarnpb.GetApplicationReportRequestProto{ApplicationId: id.Proto(), KnownVersion: known})
	return r.GetApplicationReport(), err
}

// Applications returns the reports of all applications, newest first.
func (c *Client) Applications(ctx context.Context) ([]*yarnpb.ApplicationReportProto, error) {
	r, err := call[yarnpb.GetApplicationsResponseProto](ctx, c.rpc, "getApplications", &yarnpb.GetApplicationsRequestProto{})
	return r.GetApplications(), err
}

// Kill ends an application, unless it has ended.
func (c *Client) Kill(ctx context.Context, id AppID) error {
	_, err := call[yarnpb.KillApplicationResponseProto](ctx, c.rpc, "forceKillApplication",
		&yarnpb.KillApplicationRequestProto{ApplicationId: id.Proto()})
	return err
}

// Nodes returns the NodeManagers that the ResourceManager knows.
func (c *Client) Nodes(ctx context.Context) ([]*yarnpb.NodeReportProto, error) {
	r, err := call[yarnpb.GetClusterNodesResponseProto](ctx, c.rpc, "getClusterNodes", &yarnpb.GetClusterNodesRequestProto{})
	return r.GetNodeReports(), err
}

// State says in Howdah's terms how the application is doing. YARN calls one
// FINISHED even when its ApplicationMaster reported a failure.
func State(r *yarnpb.ApplicationReportProto) api.JobState {
	switch r.GetFinalApplicationStatus() {
	case yarnpb.FinalApplicationStatusProto_APP_FAILED:
		return api.JobState_JOB_STATE_FAILED
	case yarnpb.FinalApplicationStatusProto_APP_KILLED:
		return api.JobState_JOB_STATE_KILLED
	}
	switch r.GetYarnApplicationState() {
	case yarnpb.YarnApplicationStateProto_FINISHED:
		return api.JobState_JOB_STATE_SUCCEEDED
	case yarnpb.YarnApplicationStateProto_RUNNING:
		return api.JobState_JOB_STATE_RUNNING
	}
	return api.JobState_JOB_STATE_PENDING
}

// Ended reports whether the application has ended.
func Ended(r *yarnpb.ApplicationReportProto) bool {
	return r.GetYarnApplicationState() >= yarnpb.YarnApplicationStateProto_FINISHED
}
