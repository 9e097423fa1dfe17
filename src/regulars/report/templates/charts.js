const charts = [...document.querySelectorAll(".chart")];
for (const chart of charts) {
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  Plotly.newPlot(chart, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

// Browsers print without a resize event, so the charts are given their size on paper beforehand.
addEventListener("beforeprint", () => {
  for (const chart of charts) {
    Plotly.relayout(chart, { width: chart.closest(".wide") ? 650 : 305, height: chart.matches(".tall") ? 380 : 190 });
  }
});
addEventListener("afterprint", () => {
  for (const chart of charts) Plotly.relayout(chart, { width: null, height: null, autosize: true });
});
