"""The demo's Spanish and English gospels, and writers of small Word and PDF files."""

import lzma
import textwrap
import zipfile
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path

WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


@cache
def load_gospels():
    text = lzma.decompress((files("pictolex") / "demo_data/gospels.tsv.xz").read_bytes()).decode()
    return tuple(zip(*(line.split("\t") for line in text.splitlines()[1:]), strict=True))


def list_pairs(bitext):
    """Return the texts of each line that was not set aside."""
    pairs = [(bitext[0].read_line(line), bitext[1].read_line(line)) for line in range(len(bitext[0]))]
    return [pair for pair in pairs if all(pair)]


def write_docx(path, paragraphs=(), body="", footnotes=""):
    """`body` and `footnotes` are WordprocessingML."""
    body += "".join(f"<w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p>" for text in paragraphs)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        document = f'<w:document xmlns:w="{WORD_NAMESPACE}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
        archive.writestr("word/footnotes.xml", f'<w:footnotes xmlns:w="{WORD_NAMESPACE}">{footnotes}</w:footnotes>')
    return path


def write_pdf(path, pages):
    """Each page is a list of lines in Windows-1252's characters. PDFium rebuilds the cross-reference table."""
    objects = [b"<< /Type /Catalog /Pages 2 0 R >>", b"", b""]
    objects[2] = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    for lines in pages:
        shown = " ".join(f"<{line.encode('cp1252').hex()}> Tj T*" for line in lines)
        stream = f"BT /F1 10 Tf 14 TL 50 800 Td {shown} ET".encode()
        objects.append(b"<< /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream))
        resources = b"/MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(b"<< /Type /Page /Parent 2 0 R %s /Contents %d 0 R >>" % (resources, len(objects)))
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects[1] = f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>".encode()
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % (number, content) for number, content in enumerate(objects, 1))
    Path(path).write_bytes(b"%PDF-1.4\n" + body + b"trailer\n<< /Root 1 0 R >>\n%%EOF\n")
    return path


def paginate(paragraphs, header):
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, 90, break_on_hyphens=False)]
    return [[header, *lines[start : start + 45], f"{1 + start // 45}"] for start in range(0, len(lines), 45)]
