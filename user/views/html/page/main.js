// Lays the page out. A section that the file cannot support is null.

function buildPage() {
  const timeline = lanes.length > 0 ? new Timeline() : null;
  const objects = report.objects.length > 0 ? new ObjectsView() : null;
  const sections = [
    findingsSection(report),
    comparisonSection(),
    ...(report.explanation ?
            [pathSection(report.explanation), stallsSection(report.explanation), reasonsSection(report.explanation)] :
            []),
    functionsSection(timeline, objects),
    objects?.section,
    holdUpsSection(timeline),
    processesSection(),
    timeline && heatSection(timeline),
    timeline && timelineSection(timeline),
    delaysSection(),
    callsSection(timeline),
    tracepointsSection(),
    lossesSection(),
  ].flatMap(made => made ?? []);
  document.title = `${report.name} – waitscope`;
  document.body.append(pageHeader(sections), ...sections, note(`Made by waitscope ${report.version}.`), tooltip);
}

buildPage();
