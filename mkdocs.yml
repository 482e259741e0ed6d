site_name: fedgauge
site_description: Will this model work at this hospital?
use_directory_urls: false  # so that the built site also works from a folder, with no server
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would load its fonts from the network
  palette: {primary: blue grey, accent: blue}
  features: [navigation.sections, content.code.copy, search.highlight]

extra_css: [style.css]
extra_javascript: [js/copy.js]
extra: {polyfills: [js/iframe-worker.js]}
plugins: [search, offline]

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Install: install.md
  - Tutorials:
      - Assess a model: tutorials/assess.md
      - Compare two models: tutorials/validate.md
      - Check an early warning: tutorials/early-warning.md
      - Release your model: tutorials/release.md
      - Judge a network: tutorials/network.md
      - Train across hospitals: tutorials/study.md
      - Compare estimators: tutorials/research.md
  - At a hospital:
      - Assess a release: assess.md
      - Validate and compare models: validate.md
      - Plans and questions: plans.md
      - Missing scores and outcomes: missing.md
      - Label a sample: audit.md
      - Monitor a model: monitor.md
      - Make a release from scores: any-model.md
      - Other kinds of model: outcomes.md
      - Early-warning scores: early-warning.md
      - Judge a model across hospitals: pooling.md
      - Give tables: data.md
      - Give images: images.md
  - In a federation:
      - Run a study: studies.md
      - Add differential privacy: differential-privacy.md
      - Train networks: networks.md
      - Use your own Flower app: flower.md
      - Coordinate a federation: coordinator.md
      - Run a site: hospital-it.md
  - Explanations:
      - How auto works: auto.md
      - The rules and their limits: rules.md
      - How far to trust it: accuracy.md
      - Privacy: privacy.md
      - The two papers: methods.md
      - The papers' results: papers.md
      - Speed and memory: performance.md
      - Architecture: architecture.md
  - Reference:
      - Commands: reference/commands.md
      - Python: reference/python.md
      - Parameters: reference/parameters.md
      - Results and stored files: results.md
      - Codes and lasting names: api.md
      - Glossary: glossary.md
