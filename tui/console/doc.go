// Package console is the terminal interface to a cluster.
//
// The root model holds the newest status from the manager's watch, and routes
// keys to the dialog or to the current screen. A screen keeps only its cursor,
// and draws from the status that it is handed. All I/O runs in commands, and
// goes through Cluster, so the console can do nothing that the CLI cannot.
package console
