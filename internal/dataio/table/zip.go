package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// IsZip reports whether a file that starts with head is a zip archive, as a workbook is.
func IsZip(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// Zip is a zip archive.
type Zip struct {
	// Files leaves out folders, and the hidden files that systems add.
	Files []*zip.File
	parts []*zip.File
}

// OpenZip lists an archive, and refuses one that unzips past the limit.
func OpenZip(src io.ReaderAt, size int64) (*Zip, error) {
	archive, err := zip.NewReader(src, size)
	if err != nil {
		return nil, fmt.Errorf("the zip archive or workbook is damaged or cut short: %w", err)
	}
	z := &Zip{parts: archive.File}
	room := uint64(GzipAllowance + MaxGzipRatio*size)
	for _, file := range archive.File {
		if file.UncompressedSize64 > room { // archive/zip holds a file to the size that it declares
			return nil, errUnzipsTooFar
		}
		room -= file.UncompressedSize64
		folders, name := path.Split(path.Clean(file.Name))
		if !file.FileInfo().IsDir() && !IsSystemFile(name) && !slices.ContainsFunc(strings.Split(folders, "/"), isHiddenInZip) {
			z.Files = append(z.Files, file)
		}
	}
	return z, nil
}

// isHiddenInZip is for folders. Not all that start with _ are, as a workbook has _rels.
func isHiddenInZip(folder string) bool { return IsSystemFile(folder) || folder == "_temporary" }

// IsSystemFile reports the name of a file that a system or a tool adds beside the user's.
func IsSystemFile(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
		slices.Contains([]string{"Thumbs.db", "desktop.ini", "_SUCCESS", "_metadata", "_common_metadata"}, name)
}

// IsWorkbook reports whether the archive is one document, of Office or of OpenDocument.
func (z *Zip) IsWorkbook() bool {
	return slices.ContainsFunc(z.Files, func(file *zip.File) bool {
		return strings.EqualFold(file.Name, "[Content_Types].xml") || file.Name == "mimetype"
	})
}

// Limits on a workbook's XML, each far past what Excel writes.
const (
	maxItemBytes    = 8 << 20 // of one row, one shared string, or any other token
	maxHeldElements = 500_000 // in a part that excelize holds in memory
	maxXMLDepth     = 100
)

// checkWorkbook reads every part as XML. Excelize takes a syntax error for the end
// of a sheet, and allocates for whatever a part holds.
func (z *Zip) checkWorkbook() error {
	for _, part := range z.parts {
		content, err := part.Open()
		if err == nil {
			err = errors.Join(checkXML(content), content.Close())
		}
		if err != nil {
			return fmt.Errorf("%s in the workbook %w: save it again, or as CSV", part.Name, err)
		}
	}
	return nil
}

func checkXML(part io.Reader) error {
	budget := &io.LimitedReader{R: part, N: maxItemBytes}
	decoder := xml.NewDecoder(budget)
	decoder.CharsetReader = charset.NewReaderLabel
	var root, place string
	var depth, itemDepth, elements int
	for {
		token, err := decoder.Token()
		switch {
		case budget.N == 0 && root != "":
			return fmt.Errorf("has text that is too long%s", place)
		case err != nil && (root == "" || errors.Is(err, io.EOF)): // a picture has no root
			return nil
		case err != nil:
			return fmt.Errorf("is damaged%s (%w)", place, err)
		}
		switch element := token.(type) {
		case xml.StartElement:
			depth, elements = depth+1, elements+1
			switch name := element.Name.Local; {
			case root == "":
				root = name
			case itemDepth == 0 && (name == "row" || name == "si"):
				itemDepth = depth
				if i := slices.IndexFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Local == "r" }); i >= 0 {
					place = fmt.Sprintf(" in row %.10s", element.Attr[i].Value)
				}
			}
		case xml.EndElement:
			if depth--; depth < itemDepth {
				itemDepth = 0
			}
		}
		switch root {
		case "", "worksheet", "sst", "calcChain": // these grow with the data
		case "styleSheet", "workbook", "theme", "Types", "Relationships":
			if elements > maxHeldElements {
				return fmt.Errorf("has too many elements (over %d)", maxHeldElements)
			}
		default: // excelize does not parse it
			return nil
		}
		if depth > maxXMLDepth {
			return fmt.Errorf("is nested more than %d levels deep", maxXMLDepth)
		}
		if itemDepth == 0 {
			budget.N = maxItemBytes
		}
	}
}
