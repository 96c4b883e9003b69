// Package pki is a cluster's certificate authority and the identities that it
// signs.
//
// A certificate names its holder in a URI, howdah://CLUSTER/ROLE/HOST or
// howdah://CLUSTER/user/NAME, where CLUSTER and HOST are stored ids. A server
// is verified by its role, through the DNS name ROLE.howdah, and not by its
// address, so hosts may be reached through any name or tunnel.
//
// Keys are made where they are used. Only requests and certificates travel,
// and the authority's own key, once, to the managers.
package pki
