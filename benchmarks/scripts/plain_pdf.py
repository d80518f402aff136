"""The obvious way to a PDF: 600 rows and 14 columns through `to_html` and WeasyPrint."""

import sys

import pandas as pd
import weasyprint

rows = pd.read_csv(sys.argv[1]).iloc[:600, 1:15]
looks = "@page {size: A4 landscape; margin: 12mm} table {font: 7pt sans-serif; border-collapse: collapse; width: 100%}"
rules = "td, th {border: 1px solid gray; padding: 2px 4px}"
weasyprint.HTML(string=rows.to_html(index=False)).write_pdf(stylesheets=[weasyprint.CSS(string=looks + rules)])
