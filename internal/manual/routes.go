package manual

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/internal/app/httpapi"
	"github.com/questlog/questlog/schemas"
)

const aboutRoutes = "`questlog up` serves every route on one port. A caller needs a [key](live-ops.md#keys-and-roles) with one of the roles listed, or with `admin`. " +
	"[OpenAPI](../schemas/openapi.yaml) gives each route's parameters and bodies, and [Calling HTTP and Kafka](integrating.md) has examples."

func routesPage() (string, error) {
	var document struct {
		Paths map[string]map[string]yaml.Node
	}
	if err := yaml.Unmarshal(schemas.OpenAPI, &document); err != nil {
		return "", fmt.Errorf("read OpenAPI: %w", err)
	}
	var routes []table.Row
	undescribed := maps.Clone(httpapi.Routes)
	for _, path := range slices.Sorted(maps.Keys(document.Paths)) {
		for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
			node, served := document.Paths[path][strings.ToLower(method)]
			if !served {
				continue
			}
			var operation struct {
				Tags    []string
				Summary string
			}
			pattern := method + " " + path
			if err := node.Decode(&operation); err != nil {
				return "", fmt.Errorf("read %s in OpenAPI: %w", pattern, err)
			}
			routes = append(routes, table.Row{code(pattern), strings.Join(operation.Tags, ", "), rolesFor(pattern), operation.Summary})
			delete(undescribed, pattern)
		}
	}

	pagesByRoles := map[string][]string{}
	for _, pattern := range slices.Sorted(maps.Keys(undescribed)) {
		if !strings.Contains(pattern, " /peer/") {
			pagesByRoles[rolesFor(pattern)] = append(pagesByRoles[rolesFor(pattern)], strings.TrimSuffix(pattern, "{$}"))
		}
	}
	var pages []table.Row
	for _, roles := range slices.Sorted(maps.Keys(pagesByRoles)) {
		pages = append(pages, table.Row{roles, code(pagesByRoles[roles]...)})
	}

	p := newPage("HTTP routes", "schemas/openapi.yaml and httpapi.Routes")
	p.add(aboutRoutes)
	p.addTable(table.Row{"Route", "Service", "Roles", "Purpose"}, routes)
	p.add("## The site", "The report service serves [the site](web.md).")
	p.addTable(table.Row{"Roles", "Routes"}, pages)
	return p.String(), nil
}

// rolesFor names the roles that may call a route. An admin may call any, and so is named only when alone.
func rolesFor(pattern string) string {
	roles, listed := httpapi.Routes[pattern]
	switch {
	case !listed || roles == httpapi.Admin:
		return httpapi.Admin.String()
	case roles == httpapi.Anyone:
		return "No key"
	}
	return strings.ReplaceAll((roles &^ httpapi.Admin).String(), ",", ", ")
}
