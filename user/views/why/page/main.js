// Lays the page out.

/**
 * @type {{version: string, ended: string, duration_ns: number, notes: string[], summary: string[],
 *         findings: Finding[], explanation: Explanation}}
 */
const run = JSON.parse(document.getElementById('data')?.textContent ?? '');

function buildWhyPage() {
  const {explanation} = run;
  const ended = run.ended && `ended ${run.ended.replace('T', ' ').replace(/\.\d+Z/, ' UTC')}`;
  const sections =
      [pathSection(explanation), findingsSection(run), stallsSection(explanation), reasonsSection(explanation)];
  document.body.append(
      element(
          'header', '', element('h1', '', 'What held it up'),
          element('p', 'muted', [formatDuration(run.duration_ns), ended].filter(Boolean).join(' · '))),
      ...sections.flatMap(made => made ?? []), ...run.notes.map(note), note(`Made by waitscope ${run.version}.`),
      tooltip);
}

buildWhyPage();
